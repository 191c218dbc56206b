"""Every score and interval. A `frame` is some rows of the predictions table."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri, stdtrit

from tfblm.results.base import Difference

if TYPE_CHECKING:
    from pandas import DataFrame

TIE = 1e-6
"""Scores this close differ by rounding alone."""
_RESAMPLES = 2000


def picks(scores: np.ndarray) -> np.ndarray:
    """Each option's share of the pick, (items, options). Ties are split evenly.

    Some data always puts the right answer first, where argmax would give a constant 100%.
    """
    best = scores >= scores.max(axis=1, keepdims=True) - TIE
    return best / best.sum(axis=1, keepdims=True)


def credit(scores: np.ndarray, offered: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """(items,): the right answer's share of each pick."""
    return picks(np.where(offered, scores, -np.inf))[np.arange(len(answers)), answers]


def answered(scores: np.ndarray, offered: np.ndarray, answers: np.ndarray) -> dict[str, Any]:
    """The columns that say how items were answered."""
    scores = np.where(offered, scores, -np.inf)
    choice, earned = picks(scores).argmax(axis=1), credit(scores, offered, answers)
    return {"answer": answers, "choice": choice, "credit": earned, "scores": list(scores)}


def option_scores(frame: "DataFrame") -> np.ndarray:
    """(rows, options)."""
    return np.array(frame["scores"].tolist())


def weights(frame: "DataFrame") -> np.ndarray:
    """(rows,), adding up to 1. Each unit weighs the same, and its rows share that evenly."""
    _, unit, sizes = np.unique(frame["unit"].to_numpy(), return_inverse=True, return_counts=True)
    return 1 / sizes[unit] / len(sizes)


def mean(frame: "DataFrame", values: np.ndarray) -> float:
    """The mean over units of each one's mean."""
    unit = np.unique(frame["unit"].to_numpy(), return_inverse=True)[1]
    return float(np.mean(np.bincount(unit, values) / np.bincount(unit)))


def accuracy(frame: "DataFrame") -> float:
    return mean(frame, frame["credit"].to_numpy())


def fold_accuracies(frame: "DataFrame") -> tuple[float, ...]:
    return tuple(accuracy(own) for _, own in frame.groupby("fold"))


def balanced_accuracy(frame: "DataFrame") -> float:
    return float(np.mean([accuracy(own) for _, own in frame.groupby("answer")]))


def cross_entropy(frame: "DataFrame", floor: float = 0.0) -> float:
    """In nats, of scores that are log probabilities. No row counts for less than the `floor`."""
    right = option_scores(frame)[np.arange(len(frame)), frame["answer"].to_numpy()]
    return mean(frame, np.maximum(-right, floor))


def accuracy_interval(frame: "DataFrame", seed: int) -> tuple[float, float]:
    low, high = interval(frame["credit"].to_numpy(), frame["group"], seed, weights(frame))
    return max(low, 0.0), high


def difference(first: "DataFrame", second: "DataFrame", seed: int) -> Difference:
    """The first accuracy less the second, with a paired interval."""
    if not all(np.array_equal(first[name], second[name]) for name in ("item", "fold")):
        raise ValueError("a paired difference needs the same items and folds on both sides")
    gains = first["credit"].to_numpy() - second["credit"].to_numpy()
    return Difference(mean(first, gains), interval(gains, first["group"], seed, weights(first)))


def selected_accuracy(validation: np.ndarray, test: np.ndarray) -> float:
    """The test accuracy when each fold picks a system by its own validation part.

    Both are (systems, folds). Systems that tie count equally.
    """
    picked = np.isclose(validation, validation.max(axis=0), rtol=0, atol=1e-9)
    return float(np.mean(np.sum(picked * test, axis=0) / picked.sum(axis=0)))


def interval(
    values: np.ndarray, groups: np.ndarray, seed: int, weights: np.ndarray | None = None
) -> tuple[float, float]:
    """A bootstrap 95% interval of the mean of `values`, (n,), which lie from -1 to 1.

    Items of one group succeed or fail together, so whole groups are resampled, and a single group
    rules nothing out. For a paired interval, pass the differences between two systems.
    """
    index = np.unique(groups, return_inverse=True)[1]
    weights = np.ones(len(values)) if weights is None else weights
    sums, sizes = np.bincount(index, values * weights), np.bincount(index, weights)
    if len(sizes) < 2:
        return -1.0, 1.0
    rng = np.random.default_rng(seed)
    draws = (rng.integers(len(sizes), size=len(sizes)) for _ in range(_RESAMPLES))
    ends = np.quantile([sums[d].sum() / sizes[d].sum() for d in draws], [0.025, 0.975])
    # Resampling a few groups understates their spread, so widen it as Student's t would.
    count, mean = len(sizes), sums.sum() / sizes.sum()
    widening = stdtrit(count - 1, 0.975) / ndtri(0.975) * (count / (count - 1)) ** 0.5
    low, high = np.clip(mean + widening * (ends - mean), -1, 1)
    return float(low), float(high)
