import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfblm.evaluation import scores
from tfblm.evaluation.scores import interval

SEEDS = st.integers(0, 999)


def frame_of(credit, unit):
    items = np.arange(len(credit))
    return pd.DataFrame({"credit": credit, "unit": unit, "fold": 0, "item": items, "group": items})


@given(SEEDS)
def test_credit_ignores_the_order_of_options_and_those_not_offered(seed):
    rng = np.random.default_rng(seed)
    counts, tied = rng.integers(2, 6, size=30), rng.integers(3, size=(30, 5)).astype(float)
    offered, answers, order = (
        np.arange(5) < counts[:, None],
        rng.integers(counts),
        rng.permutation(5),
    )
    earned = scores.credit(tied, offered, answers)
    for row, count, answer, found in zip(tied, counts, answers, earned, strict=True):
        best = row[:count] == row[:count].max()
        assert found == best[answer] / best.sum()
    moved = scores.credit(tied[:, order], offered[:, order], order.argsort()[answers])
    assert moved.tolist() == earned.tolist()


@given(SEEDS)
def test_a_unit_counts_once_however_many_rows_it_has(seed):
    rng = np.random.default_rng(seed)
    frame = frame_of(rng.random(40), rng.integers(5, size=40))
    expected = frame.groupby("unit").credit.mean().mean()
    repeated = pd.concat([frame, *[frame[frame.unit == frame.unit[0]]] * 9])
    assert scores.accuracy(repeated) == pytest.approx(expected) != repeated.credit.mean()
    assert scores.weights(repeated) @ repeated.credit == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_intervals_hold_their_mean_and_a_difference_changes_sign_with_its_sides(seed):
    rng = np.random.default_rng(seed)
    first, second = (frame_of(rng.integers(2, size=30), np.arange(30) % 4) for _ in range(2))
    low, high = scores.accuracy_interval(first, seed)
    assert 0 <= low < scores.accuracy(first) < high <= 1
    there, back = scores.difference(first, second, seed), scores.difference(second, first, seed)
    assert there.mean == pytest.approx(scores.accuracy(first) - scores.accuracy(second))
    assert there.interval == pytest.approx((-back.interval[1], -back.interval[0]))
    with pytest.raises(ValueError, match="same items"):
        scores.difference(first, second[::-1], seed)


def test_each_run_picks_its_system_without_the_test_part():
    validation = np.array([(0.9, 0.1), (0.1, 0.8), (0.1, 0.8)])
    test = np.array([(0.2, 1), (1, 0.4), (1, 0.8)])
    assert scores.selected_accuracy(validation, test) == pytest.approx((0.2 + 0.6) / 2)


def test_intervals_cover_the_mean_with_only_three_families():
    rng, groups = np.random.default_rng(0), np.arange(3)
    ends = np.array([interval(rng.normal(0, 0.1, 3), groups, seed) for seed in range(40)])
    assert ((ends[:, 0] < 0) & (ends[:, 1] > 0)).sum() >= 36
    assert interval(np.ones(5), np.zeros(5), 0) == (-1, 1)


def test_intervals_cover_the_mean_when_families_succeed_together():
    rng, covered, singly = np.random.default_rng(0), 0, 0
    groups = np.repeat(range(30), 10)
    for seed in range(40):
        values = (rng.random(30) < 0.5)[groups].astype(float)
        low, high = interval(values, groups, seed)
        covered += low <= 0.5 <= high
        low, high = interval(values, np.arange(300), seed)
        singly += low <= 0.5 <= high
    assert covered >= 35 and singly <= 26
