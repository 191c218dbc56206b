"""A BLM run in TensorBoard: its errors by kind, its grids and kernels, and what it learned."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfblm.blm.picks import credit, picks
from tfblm.blm.problems import Problems
from tfblm.blm.scores import error_shares
from tfblm.training.boards import MAX_POINTS, Points, convolution_kernels, write_board

if TYPE_CHECKING:
    from tfblm.blm.fitting import Fitter

_MAX_PROBLEMS = 2000
"""Of each test set. So many fill their batches as any larger set does: nothing compiles anew."""


def log_run(
    fitter: "Fitter", number: int, scores: Sequence[np.ndarray], epoch: int, logs: Path
) -> None:
    """Log each test set's `scores` at the best `epoch`. Only the first run gets pictures."""
    experiment = fitter.experiment
    scalars = {}
    for test, scored in zip(experiment.tests, scores, strict=True):
        tested = experiment.problems.take(test.rows[number])
        scalars[f"test accuracy/{test.name}"] = float(credit(tested, scored).mean())
        for kind, share in error_shares(tested, picks(tested, scored) / len(tested)).items():
            scalars[f"errors in {test.name}/{kind}"] = share
    if number:
        write_board(logs, epoch, scalars, {}, None)
    else:
        images = _grids(fitter) | dict(convolution_kernels(fitter.probe))
        write_board(logs, epoch, scalars, images, _learned(fitter))


def points_of(problems: Problems, outputs: dict[str, np.ndarray]) -> Points:
    """A point for each candidate's code or, without codes, for each problem's latent.

    A code has its candidate's template and kind. A latent stands for the answer, so it has the
    answer's template, and the kind of the candidate that the probe picked.
    """
    choice = picks(problems, outputs["scores"]).argmax(axis=1)
    if "codes" in outputs:
        rows, columns = np.nonzero(problems.present)
        vectors, kinds = outputs["codes"][rows, columns], problems.kinds[rows, columns]
        more = {"picked": np.where(columns == choice[rows], "yes", "no").tolist()}
    else:
        rows, columns = np.arange(len(problems)), problems.answer
        vectors, kinds = outputs["latent"], problems.kinds[rows, choice]
        more = {"context": problems.pattern.tolist()}
    templates = problems.templates[rows, columns].tolist()
    labels = {
        "sentence": [problems.sentences[row] for row in problems.candidates[rows, columns]],
        "template": templates,
        "error kind": kinds.tolist(),
        "file": [file.name for file in problems.file[rows]],
    }
    return Points(vectors, labels | more | slots_of(templates))


def slots_of(templates: Sequence[str]) -> dict[str, list[str]]:
    """For templates such as "Subj_pl V_sg", each slot's values: {"template: Subj": ["pl"], ...}."""
    slots = [dict(word.split("_", 1) for word in t.split() if "_" in word) for t in templates]
    names = dict.fromkeys(name for own in slots for name in own)
    return {f"template: {name}": [own.get(name, "absent") for own in slots] for name in names}


def _learned(fitter: "Fitter") -> Points | None:
    from tfblm.blm.fitting import examples_of

    if not {"codes", "latent"} & set(fitter.probe.output):
        return None
    experiment = fitter.experiment
    rng = np.random.default_rng(experiment.settings.seed)
    parts = []
    for test in experiment.tests:
        tested = experiment.problems.take(rng.permutation(test.rows[0])[:_MAX_PROBLEMS])
        points = points_of(tested, fitter.trainer.predict(examples_of(tested)))
        kept = slice(MAX_POINTS // len(experiment.tests))
        labels = dict(points.labels) | {"test set": [test.name] * len(points.vectors)}
        parts.append(Points(points.vectors[kept], {k: v[kept] for k, v in labels.items()}))
    names = dict.fromkeys(name for part in parts for name in part.labels)
    return Points(
        np.concatenate([part.vectors for part in parts]),
        {n: [t for p in parts for t in p.labels.get(n, [""] * len(p.vectors))] for n in names},
    )


def _grids(fitter: "Fitter") -> dict[str, np.ndarray]:
    """A row for each view: across the first tested problem, and a projection's directions."""
    experiment = fitter.experiment
    problems, row = experiment.problems, experiment.tests[0].rows[0][0]
    sentences = [*problems.context[row], problems.candidates[row, problems.answer[row]]]
    grids = fitter.table[sentences].reshape(len(sentences), -1, *experiment.design.grid)
    images = {
        "grids/context and answer": grids.swapaxes(0, 1),
        "grids/less their mean": (grids - grids.mean(axis=0)).swapaxes(0, 1),
    }
    for weight in fitter.probe.non_trainable_weights:
        if len(weight.shape) == 2 and weight.shape[0] == fitter.table.shape[1]:
            directions = weight.numpy().T.reshape(-1, *grids.shape[1:])
            images["kernels/projection"] = directions.swapaxes(0, 1)
    return images
