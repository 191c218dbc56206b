"""How far a mean could move on another sample of the same kind."""

import numpy as np

_RESAMPLES = 2000


def interval(
    values: np.ndarray, groups: np.ndarray, seed: int, weights: np.ndarray | None = None
) -> tuple[float, float]:
    """A bootstrap 95% interval of the mean of `values`, (n,), resampling whole groups.

    Items of one group succeed or fail together, so resampling them singly would give too narrow
    an interval. For a paired interval, pass the differences between two systems. One group tells
    nothing of another, so its interval is all that an accuracy or a difference of two can be.
    """
    index = np.unique(groups, return_inverse=True)[1]
    weights = np.ones(len(values)) if weights is None else weights
    sums, sizes = np.bincount(index, values * weights), np.bincount(index, weights)
    if len(sizes) < 2:
        return -1.0, 1.0
    rng = np.random.default_rng(seed)
    draws = (rng.integers(len(sizes), size=len(sizes)) for _ in range(_RESAMPLES))
    low, high = np.quantile([sums[d].sum() / sizes[d].sum() for d in draws], [0.025, 0.975])
    return float(low), float(high)
