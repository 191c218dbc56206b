"""The folds of a set of problems, and what leaks across them."""

import numpy as np

from tfblm.blm.cells import TEST, TRAIN, VALIDATION
from tfblm.blm.families import Groups, find_groups
from tfblm.blm.problems import Problems
from tfblm.errors import InputError
from tfblm.evaluation.folds import Fold, rotating_folds


def make_splits(
    problems: Problems,
    method: str,
    runs: int,
    seed: int,
    train_size: int | None = None,
    known: Groups | None = None,
    cross_validate: bool = True,
) -> tuple[list[Fold], str]:
    """A fold for each run, and what its test part holds out, such as "families".

    A part that the data names is kept as it is. `known` are all the problems' groups, if found.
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
    how = (runs, seed, train_size, cross_validate and method == "unseen")
    folds = rotating_folds(Fold(pool, validation, test), groups.index, *how)
    return folds, "given" if len(test) else groups.unit


def overlap(
    problems: Problems, seen: np.ndarray, tested: np.ndarray, other: Problems | None = None
) -> float:
    """The share of the tested problems' sentence slots whose sentence the seen problems have.

    The `tested` rows are those of `other`, if that is given.
    """
    known = np.zeros(len(problems.sentences), bool)
    known[problems.sentences_in(seen)] = True
    if other is None or other is problems:
        return float(known[problems.sentences_in(tested)].mean())
    texts = {problems.sentences[row] for row in np.flatnonzero(known).tolist()}
    known = np.array([sentence in texts for sentence in other.sentences])
    return float(known[other.sentences_in(tested)].mean())
