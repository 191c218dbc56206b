"""A run folder's predictions.csv: one row for each tested problem in each run."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfblm.blm.experiment import Experiment
from tfblm.blm.picks import picks
from tfblm.blm.scores import Rival, Scored, rival
from tfblm.errors import InputError
from tfblm.evaluation.runs import read_run
from tfblm.io.files import PathLike
from tfblm.io.tables import read_table

COLUMNS = (
    *("set", "run", "file", "line", "problem", "group", "credit", "answer", "choice", "kind"),
    *("answer_text", "choice_text", "scores"),
)


def prediction_rows(experiment: Experiment, scored: Scored) -> Iterator[tuple[object, ...]]:
    """`answer` and `choice` count the distinct candidates from 0. `problem` hashes the text."""
    sentences = experiment.problems.sentences
    for which, test in enumerate(experiment.tests):
        for run, rows in enumerate(test.rows):
            tested, scores = experiment.problems.take(rows), scored[run][which]
            shares, counts = picks(tested, scores), tested.present.sum(axis=1)
            for i, row in enumerate(rows):
                answer, choice = tested.answer[i], shares[i].argmax()
                offered = [sentences[s] for s in tested.candidates[i, : counts[i]]]
                text = "\n".join([*(sentences[s] for s in tested.context[i]), *sorted(offered)])
                yield (
                    *(test.name, run + 1, str(tested.file[i]), tested.line[i]),
                    "p" + hashlib.sha256(text.encode()).hexdigest()[:15],
                    *(experiment.groups[row], shares[i, answer], answer, choice),
                    *(tested.kinds[i, choice], offered[answer], offered[choice]),
                    "[" + ", ".join(f"{score:.7g}" for score in scores[i, : counts[i]]) + "]",
                )


def read_predictions(run: PathLike) -> list[dict[str, str]]:
    if read_run(run)["study"] != "blm":
        raise InputError("not a run of `tfblm run`", Path(run))
    path = Path(run, "predictions.csv")
    table = read_table(path, set(COLUMNS).issubset, ", ".join(COLUMNS))
    return [dict(zip(table.columns, cells, strict=True)) for _, cells in table.rows]


@dataclass(frozen=True)
class Difference:
    """The first run's `accuracy` on a test set, and the `second` run as its rival."""

    name: str
    problems: int
    accuracy: float
    second: Rival


@dataclass(frozen=True)
class Comparison:
    differences: tuple[Difference, ...]


def compare(first: PathLike, second: PathLike, seed: int = 0) -> Comparison:
    """Paired differences between two runs, on the problems that both tested under one name."""
    ours, theirs = _by_problem(first), _by_problem(second)
    differences = []
    for name, problems in ours.items():
        if shared := [key for key in problems if key in theirs.get(name, {})]:
            a, b = (
                np.array([np.mean([float(row["credit"]) for row in side[key]]) for key in shared])
                for side in (problems, theirs[name])
            )
            groups = np.array([problems[key][0]["group"] for key in shared])
            other = rival(a, b, np.full(len(a), 1 / len(a)), groups, seed)
            differences.append(Difference(name, len(shared), float(a.mean()), other))
    if not differences:
        raise InputError("the runs tested no problem in common; give both the same data and seed")
    return Comparison(tuple(differences))


def _by_problem(run: PathLike) -> dict[str, dict[str, list[dict[str, str]]]]:
    sets: dict[str, dict[str, list[dict[str, str]]]] = {}
    for row in read_predictions(run):
        sets.setdefault(row["set"], {}).setdefault(row["problem"], []).append(row)
    return sets
