"""The linear probe: ridge regression on standardised vectors, in closed form."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.linalg import blas, lapack
from scipy.special import log_softmax

from tfblm.evaluation.folds import Fold
from tfblm.evaluation.scorer import Fitted, Rows, Scored, Scorer, Training
from tfblm.evaluation.spec import HELD_OUT
from tfblm.evaluation.task import Dataset
from tfblm.io.records import write_arrays
from tfblm.words.task import LabelTask

PENALTIES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30)
"""For each training item, on vectors whose dimensions have a variance of 1."""

_FIRST_TRIED = PENALTIES.index(0.1)
_SHARPNESS = np.geomspace(0.25, 256, 21, dtype="float32")


@dataclass(frozen=True)
class _Ridge:
    """The logits of a vector x are `x @ kernel + bias`. `errors` has each penalty's, if tried."""

    kernel: np.ndarray
    bias: np.ndarray
    errors: dict[float, float]


@dataclass(frozen=True)
class LinearClassifier(Scorer[LabelTask]):
    """Regresses on the one-hot labels, and scales the outputs into log probabilities.

    The penalty is that with the least squared error on the validation part, and the scale that
    with the least cross-entropy there.
    """

    def fit(
        self,
        data: Dataset[LabelTask],
        folds: Sequence[Fold],
        seed: int,
        logs: Path | None,
        label: str,
    ) -> Fitted[LabelTask]:
        task = data.task
        # Any shift gives the same probe. This one keeps float32's sums of squares exact enough.
        origin = data.table[folds[0].train[:256]].mean(axis=0)
        table = data.table - origin
        moments = _training_moments(table, task, folds)
        ridges = [_solve(own, table, task, fold) for own, fold in zip(moments, folds, strict=True)]

        def score(other: Dataset[LabelTask], rows: Rows) -> list[np.ndarray]:
            logits = (
                _product(other.table[own] - origin, ridge.kernel) + ridge.bias
                for ridge, own in zip(ridges, rows, strict=True)
            )
            return [log_softmax(own, axis=1) for own in logits]

        def save(file: Path) -> None:
            """The first fold's probe stands for all."""
            kernel, bias = ridges[0].kernel, ridges[0].bias - origin @ ridges[0].kernel
            if data.projection:
                centre, matrix = data.projection
                kernel, bias = matrix @ kernel, bias + (centre - centre @ matrix) @ kernel
            write_arrays(file, {"kernel": np.ascontiguousarray(kernel), "bias": bias})

        size = Training((table.shape[1] + 1) * len(task.classes))
        return Fitted(score, size, save=save, log=lambda logs, tests: _log(ridges[0], logs, tests))


def _training_moments(
    table: np.ndarray, task: LabelTask, folds: Sequence[Fold]
) -> Iterator[list[np.ndarray]]:
    """For each fold, the weighted sums XᵀX (its upper half), XᵀY and ΣY over its training rows.

    In cross-validation those are the other folds' test rows, less the validation rows. So each test
    part is summed once, for all the folds that train on it.
    """
    one_hot, roots = np.eye(len(task.classes), dtype="float32"), np.sqrt(task.weights, dtype="f4")

    def moments(rows: np.ndarray) -> list[np.ndarray]:
        x, y, root = table[rows], one_hot[task.labels[rows]], roots[rows, None]
        if (root != 1).any():
            x, y = x * root, y * root
        return [blas.ssyrk(1, x.T), blas.sgemm(1, x.T, y), (y * root).sum(axis=0)]

    tested = cache(lambda number: moments(folds[number].test))
    for number, fold in enumerate(folds):
        others = [n for n in range(len(folds)) if n != number]
        rows = np.sort(np.concatenate([fold.test[:0], *(folds[n].test for n in others)]))
        if len(fold.validation) and np.array_equal(rows, np.sort(fold.seen)):
            sums = [-part for part in moments(fold.validation)]
            for other in others:
                for total, part in zip(sums, tested(other), strict=True):
                    total += part
            yield sums
        else:
            yield moments(fold.train)


def _solve(moments: list[np.ndarray], table: np.ndarray, task: LabelTask, fold: Fold) -> _Ridge:
    squares, products, counts = moments
    size = counts.sum()
    mean, prior = products.sum(axis=1) / size, counts / size
    scatter = blas.ssyr(-size, mean, a=squares, overwrite_a=True)
    cross = products - np.outer(mean, counts)
    # Standardising a dimension is the same as penalising it by its spread. The floor keeps one
    # that barely varies in training from blowing up in testing.
    spread = np.diag(scatter).clip(min=0)
    spread = spread + 0.01 * spread.mean() + 1e-12
    x, weights = table[fold.validation] - mean, task.weights[fold.validation]
    y = np.eye(len(counts), dtype="float32")[task.labels[fold.validation]]

    # A Cholesky factor costs a twentieth of an eigendecomposition, and few penalties need trying.
    @cache
    def tried(step: int) -> tuple[float, np.ndarray]:
        system = scatter.copy(order="F")
        system[np.diag_indices_from(system)] += PENALTIES[step] * spread
        _, kernel, failed = lapack.sposv(system, cross, overwrite_a=True)
        errors[PENALTIES[step]] = error = (
            np.inf
            if failed
            else np.average(np.square(_product(x, kernel) + prior - y).sum(axis=1), weights=weights)
        )
        return error, kernel

    errors: dict[float, float] = {}
    best = _FIRST_TRIED
    for way in (-1, 1):
        while 0 <= best + way < len(PENALTIES) and tried(best + way)[0] < tried(best)[0]:
            best += way
    kernel = tried(best)[1]
    sharpness = _sharpness(_product(x, kernel) + prior, y, weights)
    return _Ridge(kernel * sharpness, (prior - mean @ kernel) * sharpness, errors)


def _sharpness(outputs: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.float32:
    """The labels are smoothed as in Platt scaling, or no errors would ask for certainty."""
    targets = (y * len(y) + 1 / y.shape[1]) / (len(y) + 1) * weights[:, None]
    outputs = outputs - outputs.max(axis=1, keepdims=True)
    right = np.sum(targets * outputs)
    losses = [np.sum(weights * np.log(np.exp(s * outputs).sum(1))) - s * right for s in _SHARPNESS]
    return np.float32(_SHARPNESS[np.argmin(losses)])


def _product(x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """NumPy has a BLAS of its own, whose idle threads would fight SciPy's for the cores."""
    return np.asarray(blas.sgemm(1, x.T, kernel, trans_a=True)) if len(x) else x @ kernel


def _log(ridge: _Ridge, logs: Path, tests: Mapping[str, Scored[LabelTask]]) -> None:
    """A step of the validation curve is a penalty, from the weakest."""
    from tfblm.training.events import Events
    from tfblm.training.summaries import write_summaries
    from tfblm.words.summaries import tested_scalars

    events = Events(logs / "validation")
    for penalty, error in sorted(ridge.errors.items()):
        events.add_scalars({"squared error": error, "penalty": penalty}, PENALTIES.index(penalty))
    write_summaries(logs, 0, tested_scalars(tests[HELD_OUT]), {}, None)
