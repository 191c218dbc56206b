from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tfblm.evaluation.folds import Fold, rotating_folds, stratified_folds

NONE = np.zeros(0, int)
SIZES = st.lists(st.integers(1, 12), min_size=3, max_size=30)
SEEDS = st.integers(0, 99)


def parts(fold):
    return [rows.tolist() for rows in vars(fold).values()]


def rotated(sizes, *how):
    groups = np.repeat(range(len(sizes)), sizes)
    return groups, rotating_folds(Fold(np.arange(len(groups)), NONE, NONE), groups, *how)


def assert_whole_groups(fold, groups):
    assert all(parts(fold)) and sorted(np.concatenate(parts(fold))) == list(range(len(groups)))
    assert all(set(groups[a]).isdisjoint(groups[b]) for a, b in combinations(parts(fold), 2))


@given(SIZES, SEEDS)
def test_a_run_keeps_groups_whole_and_is_the_same_however_many_follow(sizes, seed):
    groups, many = rotated(sizes, 6, seed)
    assert list(map(parts, many[:2])) == list(map(parts, rotated(sizes, 2, seed)[1]))
    for fold in many:
        assert_whole_groups(fold, groups)


@given(SIZES, SEEDS, st.integers(2, 200))
def test_a_smaller_training_size_keeps_the_test_part_and_adds_no_item(sizes, seed, size):
    (whole,), (cut,) = (rotated(sizes, 1, seed, limit)[1] for limit in (None, size))
    assert len(cut.seen) == min(size, len(whole.seen)) and all(parts(cut))
    assert set(cut.train) <= set(whole.train) and set(cut.validation) <= set(whole.validation)
    assert cut.test.tolist() == whole.test.tolist()


@given(st.lists(st.integers(10, 90), min_size=2, max_size=4), st.integers(2, 10), SEEDS)
def test_stratified_folds_test_each_item_once_and_share_out_every_class(counts, count, seed):
    classes = np.repeat(range(len(counts)), counts)
    folds = stratified_folds(classes, np.arange(len(classes)), count, seed)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(classes)))
    assert np.ptp([np.bincount(classes[fold.test]) for fold in folds], axis=0).max() <= 1
    assert all(all(parts(fold)) for fold in folds)


@given(st.lists(st.integers(1, 9), min_size=20, max_size=40), st.integers(1, 20), SEEDS)
def test_stratified_folds_keep_groups_of_mixed_classes_whole(sizes, count, seed):
    groups = np.repeat(range(len(sizes)), sizes) * 7
    classes = np.random.default_rng(seed).integers(3, size=len(groups))
    folds = stratified_folds(classes, groups, count, seed)
    assert len(folds) == count
    for fold in folds:
        assert_whole_groups(fold, groups)


def test_the_seed_decides_the_folds():
    items = np.arange(100)
    for make in (
        lambda seed: stratified_folds(items % 2, items, 5, seed),
        lambda seed: rotated([1] * 100, 5, seed)[1],
    ):
        first, again, other = (list(map(parts, make(seed))) for seed in (0, 0, 1))
        assert first == again != other
