"""Training, validation and test parts, for each run."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from tfblm.blm.cells import TEST, TRAIN, VALIDATION
from tfblm.blm.families import Groups, find_groups
from tfblm.blm.problems import Problems
from tfblm.errors import InputError

SPLITS = ("unseen", "random")

_TEST_SHARE = 0.1
_VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Split:
    """Rows of the problems."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    @property
    def seen(self) -> np.ndarray:
        return np.concatenate([self.train, self.validation])


def make_splits(
    problems: Problems,
    method: str,
    runs: int,
    seed: int,
    train_size: int | None = None,
    known: Groups | None = None,
) -> tuple[list[Split], str]:
    """A split for each run, and what its test part holds out, such as "families".

    A part that the data names is kept as it is. The others are cut from the training problems:
    a tenth for testing, then a fifth of the rest for validation. Test parts don't overlap until
    the runs have used every group. `known` are all the problems' groups, if already found.
    """
    pool = np.flatnonzero((problems.part == TRAIN) | (problems.part == ""))
    test, validation = (np.flatnonzero(problems.part == part) for part in (TEST, VALIDATION))
    if not len(pool):
        raise InputError("no training problems: all are marked otherwise", problems.file[0])
    to_cut = (not len(test)) + (not len(validation))
    groups = Groups(np.arange(len(pool)), "problems")
    if method == "unseen" and to_cut:
        groups = known if known and len(pool) == len(problems) else find_groups(problems.take(pool))
    if groups.count <= to_cut:
        raise InputError(
            f"too few {groups.unit} to train, validate and test on separate ones", problems.file[0]
        )

    sizes = np.bincount(groups.index)
    # A group that holds most of the data is always trained on.
    queue = np.random.default_rng(seed).permutation(np.flatnonzero(sizes <= len(pool) / 2))
    spare = int(len(queue) == groups.count)
    splits = []
    for run in range(runs):
        rng = np.random.default_rng([seed, run])
        tested = validated = queue[:0]
        if not len(test):
            room = len(queue) - spare - (not len(validation))
            tested = _leading(queue[:room], sizes, _TEST_SHARE * len(pool))
        if not len(validation):
            others = rng.permutation(queue[len(tested) :])
            left = len(pool) - sizes[tested].sum()
            validated = _leading(others[: len(others) - spare], sizes, _VALIDATION_SHARE * left)
        queue = np.roll(queue, -len(tested))
        in_test, in_validation = np.isin(groups.index, tested), np.isin(groups.index, validated)
        split = Split(
            train=pool[~in_test & ~in_validation],
            validation=np.concatenate([validation, pool[in_validation]]),
            test=np.concatenate([test, pool[in_test]]),
        )
        splits.append(_limited(split, train_size, rng))
    return splits, "given" if len(test) else groups.unit


def overlap(problems: Problems, seen: np.ndarray, tested: np.ndarray) -> float:
    """The share of the tested problems' sentence slots whose sentence the seen problems have."""
    known = np.zeros(len(problems.sentences), bool)
    known[problems.sentences_in(seen)] = True
    return float(known[problems.sentences_in(tested)].mean())


def _leading(groups: np.ndarray, sizes: np.ndarray, wanted: float) -> np.ndarray:
    """The first groups, at least one, whose problems come nearest to the number wanted."""
    return groups[: np.abs(np.cumsum(sizes[groups]) - ceil(wanted)).argmin() + 1]


def _limited(split: Split, size: int | None, rng: np.random.Generator) -> Split:
    """At most `size` training and validation problems together, at 80:20 where both allow it."""
    if size is None or size >= len(split.seen):
        return split
    validation = min(ceil(_VALIDATION_SHARE * size), len(split.validation))
    train = min(size - validation, len(split.train))
    return Split(
        np.sort(rng.permutation(split.train)[:train]),
        np.sort(rng.permutation(split.validation)[: size - train]),
        split.test,
    )
