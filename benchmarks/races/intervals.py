"""Do the intervals cover the truth, and how wide are they? A seeded simulation.

A family's accuracy in a run is logit-normal, with effects of the family, the run and the two
together, and its problems are binomial. The truth is the mean over all families and runs. An
oracle knows the estimate's distribution, and its interval is that one's middle 95%.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, roots_hermitenorm

from benchmarks.processes import print_row
from tfblm.evaluation.folds import Fold, rotating_folds
from tfblm.evaluation.scores import Ends, Tally, between_interval, lead_interval

SEED, TRIALS = 16180, 2000
DESIGNS = ("held-out", "same families")
FAMILIES, RUNS, ACCURACIES = (3, 5, 15, 40, 100), (2, 3, 5, 10), (0.3, 0.6, 0.9, 0.99)
EFFECTS = ((0.2, 0.05, 0.1), (1.0, 0.2, 0.3), (0.3, 0.7, 0.3), (1.5, 0.5, 0.7))
"""Standard deviations in logits: of families, of runs, and of a family within a run."""
PROBLEMS = 100
"""In a median family."""
GAP = 0.15
"""How much less accurate a worse system is."""


@cache
def intercept(accuracy: float, spread: float) -> float:
    """The logit at which the mean accuracy is this one."""
    points, weights = roots_hermitenorm(80)
    return brentq(
        lambda x: np.average(expit(x + spread * points), weights=weights) - accuracy, -30, 30
    )


@dataclass(frozen=True)
class Cell:
    design: str
    families: int
    runs: int
    accuracy: float
    effects: tuple[float, float, float]

    def tested(self, sizes: np.ndarray, seed: int) -> np.ndarray:
        """(runs, families): which are tested, by the folds that a study would make."""
        if self.design != "held-out":
            return np.ones((self.runs, self.families), bool)
        groups = np.repeat(np.arange(self.families), sizes)
        given = Fold(np.arange(len(groups)), groups[:0], groups[:0])
        folds = rotating_folds(given, groups, self.runs, seed, cross_validate=True)
        return np.array([np.bincount(groups[f.test], minlength=self.families) > 0 for f in folds])

    def draw(
        self, family: np.ndarray, sizes: np.ndarray, tested: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """(trials, runs, families) accuracies, NaN where not tested. `family` is in z-scores."""
        (across, by_run, within), (run, group) = self.effects, np.nonzero(tested)
        logits = intercept(self.accuracy, float(np.linalg.norm(self.effects)))
        logits = logits + across * family[:, group]
        logits += rng.normal(0, by_run, (len(family), len(tested)))[:, run]
        logits += rng.normal(0, within, logits.shape)
        found = np.full((len(family), *tested.shape), np.nan)
        found[:, run, group] = rng.binomial(sizes[group], expit(logits)) / sizes[group]
        return found


def tally(values: np.ndarray, sizes: np.ndarray, tested: np.ndarray) -> Tally:
    """With a study's weights: every run counts the same, and so does each problem within it."""
    counts, used = sizes * tested, tested.any(axis=0)
    weights = (counts / counts.sum(axis=1, keepdims=True) / len(tested))[:, used]
    return Tally(np.nan_to_num(values[..., used]) * weights, weights, sizes[used].sum())


def simulate(cell: Cell, trials: int, rng: np.random.Generator) -> Iterator[dict[str, object]]:
    """For each kind of interval, how often it covers the truth, how wide it is, and its power."""

    def judged(kind: str, found: np.ndarray, ends: Ends, truth: float) -> dict[str, object]:
        (low, high), oracle = ends, np.ptp(np.quantile(found, [0.025, 0.975]))
        return vars(cell) | {
            "interval": kind,
            "covers": np.mean((low <= truth) & (truth <= high)),
            "width": np.median(high - low) / oracle,
            "power": np.mean(low > 0) if truth == GAP else np.nan,
            "oracle's power": np.mean(found > oracle / 2) if truth == GAP else np.nan,
        }

    # Half of the cells have families of very unequal sizes.
    sizes = np.ceil(PROBLEMS * rng.lognormal(0, rng.choice([0, 0.7]), cell.families)).astype(int)
    family, tested = rng.normal(size=(trials, cell.families)), cell.tested(sizes, 0)
    ours = cell.draw(family, sizes, tested, rng)
    own = tally(ours, sizes, tested)
    yield judged("accuracy", own.mean, own.accuracy_interval(), cell.accuracy)

    # A worse system finds partly other families hard. A baseline is the same in every run.
    worse = replace(cell, accuracy=cell.accuracy - GAP)
    related = 0.8 * family + 0.6 * rng.normal(size=family.shape)
    fixed = replace(worse, effects=(cell.effects[0], 0, 0))
    for kind, theirs, truth in (
        ("lead on a baseline", fixed.draw(related, sizes, np.ones_like(tested[:1]), rng), GAP),
        ("lead on a control", worse.draw(related, sizes, tested, rng), GAP),
        ("itself, paired", cell.draw(family, sizes, tested, rng), 0),
    ):
        gains = tally(ours - theirs, sizes, tested)
        yield judged(kind, gains.mean, lead_interval([gains]), truth)

    for kind, other, effects, truth in (
        ("`compare`, with a worse system", worse, related, GAP),
        ("`compare`, with itself", cell, family, 0),
        ("`compare`, with itself in 5 runs", replace(cell, runs=5), family, 0),
    ):
        turns = other.tested(sizes, 0 if truth else 1)
        if (shared := tested.any(axis=0) & turns.any(axis=0)).any():
            # A family stands for its problems, so the sizes are equal here.
            equal = np.full_like(sizes, PROBLEMS)
            a, b = (
                system.draw(among, equal, rows, rng)[..., shared]
                for system, among, rows in ((cell, family, tested), (other, effects, turns))
            )
            ends = between_interval(a, b, np.flatnonzero(shared), PROBLEMS * shared.sum())
            lead = np.mean(np.nanmean(a, axis=1) - np.nanmean(b, axis=1), axis=1)
            yield judged(kind, lead, ends, truth)


def table(cells: list[Cell], trials: int, seed: int) -> pd.DataFrame:
    rngs = (np.random.default_rng([seed, number]) for number in range(len(cells)))
    both = zip(cells, rngs, strict=True)
    return pd.DataFrame(row for cell, rng in both for row in simulate(cell, trials, rng))


def main() -> None:
    cells = [Cell(*values) for values in product(DESIGNS, FAMILIES, RUNS, ACCURACIES, EFFECTS)]
    found = table(cells, TRIALS, SEED)
    print(f"{len(cells)} cells of {TRIALS:,} trials. Each figure is a median and a range.\n")
    print_row("Interval", "Covers", "Width over an oracle's", "Power", "Oracle's", header=True)
    ample = found.query("runs >= 5 and families >= 15")
    for note, rows in (("", found), (" (5+ runs, 15+ families)", ample)):
        for kind, own in rows.groupby("interval", sort=False):
            columns = (own[key].dropna() for key in ("covers", "width", "power", "oracle's power"))
            texts = (
                f"{x.median():.3f} ({x.min():.3f} to {x.max():.3f})" if len(x) else ""
                for x in columns
            )
            print_row(f"{kind}{note}", *texts)


if __name__ == "__main__":
    main()
