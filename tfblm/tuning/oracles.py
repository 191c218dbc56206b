"""keras-tuner's four oracles, mended for small spaces and parallel workers.

Each minimises "cost" and, given the same costs, proposes the same trials in the same order.
"""

import warnings
from math import ceil
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from tfblm.tuning import keras_tuner as kt
from tfblm.tuning.space import Space

COST = "cost"
EPOCHS = "tuner/epochs"


def declare(hp: Any, space: Space) -> dict[str, Any]:
    """Register the space with a `HyperParameters`, and give the values that it holds."""
    return {name: hp.Choice(name, values) for name, values in space.items()}


def make_oracle(tuner: str, hp: Any, trials: int, epochs: int, seed: int) -> Any:
    """`trials` must not exceed the number of combinations in `hp`."""
    # keras-tuner takes a seed of 0 for none.
    shared = {"objective": kt.Objective(COST, "min"), "hyperparameters": hp, "seed": seed + 1}
    if tuner == "hyperband":
        oracle = _Hyperband(trials, max_epochs=epochs, **shared)
    elif tuner == "bayesian":
        oracle = _Bayesian(max_trials=trials, num_initial_points=max(3, trials // 3), **shared)
    else:
        kind = _Grid if tuner == "grid" else kt.oracles.RandomSearchOracle
        oracle = kind(max_trials=trials, **shared)
    # It would stop after 20 repeated draws, which is common before a small space is used up.
    oracle._max_collisions = np.inf
    oracle.verbose = 0
    return oracle


class _Grid(kt.Oracle):
    """keras-tuner's own waits for each trial to end before it hands out a later one."""

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        space = self.hyperparameters.space
        options = [getattr(hp, "values", None) or [hp.default] for hp in space]
        places = np.unravel_index(len(self.trials), list(map(len, options)))
        values = {hp.name: o[i] for hp, o, i in zip(space, options, places, strict=True)}
        return {"status": "RUNNING", "values": values}


class _Bayesian(kt.oracles.BayesianOptimizationOracle):
    """Draws at random where the best guess, rounded to the choices, has been tried."""

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            proposal: dict[str, Any] = super().populate_space(trial_id)
        return self._random_populate_space() if self._duplicate(proposal["values"]) else proposal


class _Hyperband(kt.oracles.HyperbandOracle):
    """Starts each bracket with at most `limit` combinations, drawn afresh.

    keras-tuner's own stops for good when a first round outnumbers the space, and so would pick a
    winner after an epoch or two.
    """

    def __init__(self, limit: int, **options: Any) -> None:
        self.limit = limit
        super().__init__(**options)

    def _get_size(self, bracket_num: int, round_num: int) -> int:
        most = ceil(self.limit / self.factor**round_num)
        return min(super()._get_size(bracket_num, round_num), most)

    def _random_trial(self, trial_id: str, bracket: dict[str, Any]) -> dict[str, Any]:
        drawn = (self.trials[entry["id"]].hyperparameters.values for entry in bracket["rounds"][0])
        self._tried_so_far = set(map(self._compute_values_hash, drawn))
        return super()._random_trial(trial_id, bracket)
