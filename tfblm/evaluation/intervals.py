"""How far a mean could move on another sample of the same kind."""

import numpy as np
from scipy.special import ndtri, stdtrit

_RESAMPLES = 2000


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
