from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.races import intervals as simulation
from tfblm.evaluation import scores


def frame_of(credit):
    """From (runs, families, problems), with NaN for what a run didn't test."""
    run, group, problem = np.nonzero(~np.isnan(credit))
    columns = {"fold": run, "unit": run, "group": group, "item": group * credit.shape[2] + problem}
    return pd.DataFrame(columns | {"credit": credit[run, group, problem]})


@pytest.mark.parametrize("design", simulation.DESIGNS)
def test_intervals_cover_the_truth_without_being_wide(design):
    grid = product([design], (3, 40), (2, 5), (0.3, 0.99), simulation.EFFECTS[1:3])
    found = simulation.table([simulation.Cell(*values) for values in grid], 1000, seed=7)
    assert found.covers.min() >= 0.92
    assert found[found.interval.str.contains("itself")].covers.min() >= 0.93
    ample = found.query("runs == 5 and families == 40")
    assert ample.query("accuracy < 0.9").width.median() < 1.5 and ample.power.max() > 0.9


@given(st.integers(1, 4), st.integers(1, 6), st.sampled_from([0, 0.25, 0.9, 1]), st.integers(0, 99))
def test_intervals_stay_in_range_and_never_have_zero_width(runs, families, level, seed):
    rng, shape = np.random.default_rng(seed), (runs, families, 8)
    credit = (rng.random(shape) < level) * 1.0 if seed % 2 else np.full(shape, float(level))
    frame = frame_of(np.where(np.arange(8) <= rng.integers(8, size=(families, 1)), credit, np.nan))
    low, high = scores.accuracy_interval(frame)
    assert 0 <= low <= scores.accuracy(frame) <= high <= 1 and high - low > 0.01
    for other in (frame, frame.assign(credit=0.0), frame.assign(credit=1.0)):
        lead = scores.difference(frame, other)
        low, high = lead.interval
        assert -1 <= low <= lead.mean <= high <= 1 and high - low > 0.01


def test_one_family_rules_nothing_out():
    frame = frame_of(np.ones((5, 1, 100)))
    assert scores.accuracy_interval(frame) == (0, 1)
    assert scores.difference(frame, frame.assign(credit=0.0)).interval == (-1, 1)


def test_a_whole_lead_is_clear():
    frame = frame_of(np.ones((2, 16, 4)))
    assert scores.difference(frame, frame.assign(credit=0.0)).interval[0] > 0.8
    assert scores.difference(frame.assign(credit=0.0), frame).interval[1] < -0.8


def test_a_lead_that_one_lucky_run_makes_is_not_clear():
    base = np.full((3, 40, 10), 0.5)
    steady, lucky = (base + np.reshape(by, (3, 1, 1)) for by in ([0.1] * 3, [0.3, 0, 0]))
    assert scores.difference(frame_of(steady), frame_of(base)).interval[0] > 0
    assert scores.difference(frame_of(lucky), frame_of(base)).interval[0] < 0
    groups, flat = np.repeat(range(40), 10), base.reshape(3, -1)
    assert scores.between_interval(flat[:2], steady.reshape(3, -1), groups, 400)[1] < 0
    assert scores.between_interval(flat[:2], lucky.reshape(3, -1), groups, 400)[1] > 0


def test_problems_that_only_one_of_several_runs_shares_rule_nothing_out():
    first, groups = np.array([np.ones(40), np.full(40, np.nan)]), np.arange(40)
    assert scores.between_interval(first, np.zeros((2, 40)), groups, 40) == (-1, 1)
    assert scores.between_interval(first[:1], np.zeros((2, 40)), groups, 40)[0] > 0.8


@pytest.mark.parametrize("folds", [1, 10])
def test_lemmas_with_many_occurrences_count_once(folds):
    rng, ends = np.random.default_rng(0), []
    lemma = np.repeat(range(300), rng.geometric(0.2, 300))
    rows = {"item": range(len(lemma)), "unit": lemma, "group": lemma, "fold": lemma % folds}
    for _ in range(300):
        frame = pd.DataFrame(rows | {"credit": (rng.random(300) < 0.9)[lemma] * 1.0})
        ends.append(scores.accuracy_interval(frame))
    low, high = np.transpose(ends)
    assert np.mean((low <= 0.9) & (high >= 0.9)) >= 0.92
    assert np.mean(high - low) < 1.35 * 2 * 1.96 * np.sqrt(0.9 * 0.1 / 300)


def test_equal_systems_seldom_differ_in_any_of_their_pairs():
    rng, corrected, alone = np.random.default_rng(0), 0, 0
    for _ in range(40):
        levels = 0.5 + rng.normal(0, 0.1, (8, 5, 1, 1))
        frames = [frame_of(np.broadcast_to(own, (5, 100, 5))) for own in levels]
        pairs = scores.pairwise(frames)
        corrected += any(np.prod(lead.interval) > 0 for lead in pairs.values())
        leads = (scores.difference(frames[i], frames[j]) for i, j in pairs)
        alone += any(np.prod(lead.interval) > 0 for lead in leads)
    assert len(pairs) == 28 and corrected <= 4 and alone >= 12
