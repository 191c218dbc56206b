"""A run folder's worst.csv: the problems that the probe got most wrong, with their context."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tfblm.blm.experiment import Experiment
from tfblm.blm.scores import Scored
from tfblm.io.tables import write_table

FILE = "worst.csv"
COLUMNS = ("set", "file", "line", "context", "answer", "choice", "kind", "margin")
_PER_SET = 10


def write_worst(experiment: Experiment, scored: Scored, folder: Path) -> None:
    write_table(folder / FILE, COLUMNS, worst_rows(experiment, scored))


def worst_rows(experiment: Experiment, scored: Scored) -> Iterator[tuple[object, ...]]:
    """`margin` is by how much `choice` outscores the answer, in the mean over runs."""
    problems = experiment.problems
    for which, test in enumerate(experiment.tests):
        rows, inverse = np.unique(np.concatenate(test.rows), return_inverse=True)
        tested = problems.take(rows)
        scores = np.zeros(tested.candidates.shape)
        np.add.at(scores, inverse, np.concatenate([run[which] for run in scored]))
        scores = np.where(tested.present, scores / np.bincount(inverse)[:, None], -np.inf)
        margins = scores.max(axis=1) - scores[np.arange(len(rows)), tested.answer]
        for i in np.argsort(-margins, kind="stable")[: min(_PER_SET, np.sum(margins > 0))]:
            choice = scores[i].argmax()
            yield (
                *(test.name, tested.file[i].name, tested.line[i]),
                "\n".join(problems.sentences[row] for row in tested.context[i]),
                *(problems.sentences[tested.candidates[i, c]] for c in (tested.answer[i], choice)),
                *(tested.kinds[i, choice], f"{margins[i]:.4g}"),
            )
