"""What a test set's scores come to."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tfblm.blm.experiment import Experiment
from tfblm.blm.kinds import CORRECT, rules_in
from tfblm.blm.picks import answer_only, chance, credit, picks
from tfblm.blm.problems import Problems
from tfblm.blm.splits import overlap
from tfblm.evaluation.intervals import interval

Scored = list[list[np.ndarray]]
"""By run and then by test set, each candidate's score: (problems, candidates)."""


@dataclass(frozen=True)
class Rival:
    """Another system on the same problems. `lead` is the probe's accuracy less this one's.

    `interval` is the lead's paired 95% interval. `beaten` says that all of it is above zero.
    """

    accuracy: float
    lead: float
    interval: tuple[float, float]
    beaten: bool


@dataclass(frozen=True)
class Score:
    """One test set. `accuracy`, the paper's F1, is the mean of `runs`, and `std` their spread.

    `problems` is per run. `overlap` is the share of its sentences that training or validation
    had. `errors` are shares of all problems, so they add up to 1 - `accuracy`. Intervals are 95%
    and resample families. `controls` always has "answer-only".
    """

    name: str
    accuracy: float
    std: float
    interval: tuple[float, float]
    runs: tuple[float, ...]
    problems: int
    overlap: float
    chance: float
    answer_only: float
    errors: dict[str, float]
    controls: dict[str, Rival]


def summarise(
    experiment: Experiment, scored: Scored, controls: dict[str, Scored]
) -> tuple[Score, ...]:
    return tuple(_score(experiment, i, scored, controls) for i in range(len(experiment.tests)))


def rival(
    ours: np.ndarray, theirs: np.ndarray, weight: np.ndarray, groups: np.ndarray, seed: int
) -> Rival:
    """Compare two systems' credit, problem by problem. All arrays are (problems,)."""
    low, high = interval(ours - theirs, groups, seed, weight)
    return Rival(float(theirs @ weight), float((ours - theirs) @ weight), (low, high), low > 0)


def _score(
    experiment: Experiment, which: int, scored: Scored, controls: dict[str, Scored]
) -> Score:
    test, seed = experiment.tests[which], experiment.settings.seed
    rows, sizes = np.concatenate(test.rows), np.array([len(rows) for rows in test.rows])
    tested, groups = experiment.problems.take(rows), experiment.groups[rows]
    # Every run counts the same, whatever the size of its test part.
    weight = np.repeat(1 / sizes / len(sizes), sizes)

    def pooled(system: Scored) -> np.ndarray:
        return np.concatenate([run[which] for run in system])

    earned = credit(tested, pooled(scored))
    runs = [float(part.mean()) for part in np.split(earned, np.cumsum(sizes)[:-1])]
    distinct, inverse = np.unique(rows, return_inverse=True)
    others = {"answer-only": answer_only(experiment.problems.take(distinct))[inverse]}
    others |= {name: pooled(system) for name, system in controls.items()}
    rivals = {n: rival(earned, credit(tested, s), weight, groups, seed) for n, s in others.items()}
    overlaps = [
        overlap(experiment.problems, split.seen, part)
        for split, part in zip(experiment.splits, test.rows, strict=True)
    ]
    low, high = interval(earned, groups, seed, weight)
    return Score(
        name=test.name,
        accuracy=float(np.mean(runs)),
        std=float(np.std(runs, ddof=1)) if len(runs) > 1 else 0.0,
        interval=(max(low, 0.0), high),
        runs=tuple(runs),
        problems=round(sizes.mean()),
        overlap=float(np.mean(overlaps)),
        chance=float(chance(tested) @ weight),
        answer_only=rivals["answer-only"].accuracy,
        errors=error_shares(tested, picks(tested, pooled(scored)) * weight[:, None]),
        controls=rivals,
    )


def error_shares(problems: Problems, shares: np.ndarray) -> dict[str, float]:
    """A pick that breaks several rules is divided evenly among them."""
    by_label: dict[str, float] = defaultdict(float)
    present = problems.present
    for label, share in zip(problems.kinds[present], shares[present].tolist(), strict=True):
        by_label[label] += share
    errors: dict[str, float] = defaultdict(float)
    for label in sorted(by_label.keys() - {CORRECT}):
        for rule in (rules := rules_in(label)):
            errors[rule] += by_label[label] / len(rules)
    return dict(sorted(errors.items(), key=lambda item: (-item[1], item[0])))
