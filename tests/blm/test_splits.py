from dataclasses import replace
from itertools import combinations, count
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.samples import HEADER, problem_rows, write_problems
from tfblm.blm.families import find_families
from tfblm.blm.problems import Record, from_records
from tfblm.blm.readers import read_problems
from tfblm.blm.splits import make_splits, overlap
from tfblm.errors import InputError


def parts(split):
    return split.train, split.validation, split.test


def with_families(families):
    """Each problem has words of its own."""
    words = (str(i).translate(str.maketrans("0123456789", "abcdefghij")) for i in count())
    return from_records(
        Record(Path("a"), 1, [w], [f"{w}x", f"{w}y"], [True, False], ["", ""], str(family))
        for w, family in zip(words, families, strict=False)
    )


def test_clause_types_join_their_family(problems_file):
    index = find_families(read_problems(problems_file)).index
    assert index.tolist() == np.repeat(range(10), 8).tolist()


def test_the_published_families_are_found(real_data):
    index = find_families(read_problems(real_data / "blm/agrf/type_I")).index
    assert index.tolist() == [row % 32 for row in range(2304)]


def test_each_run_holds_out_other_families(problems_file):
    problems = read_problems(problems_file)
    splits, held_out = make_splits(problems, "unseen", runs=5, seed=0)
    assert held_out == "families"
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(80))
    for split in splits:
        assert all(overlap(problems, a, b) == 0 for a, b in combinations(parts(split), 2))
    (random,), _ = make_splits(problems, "random", runs=1, seed=0)
    assert overlap(problems, random.seen, random.test) > 0.8


@pytest.mark.parametrize("count", [3, 4, 5, 7, 23, 50])
def test_few_families_are_each_tested_once_in_five_runs(count):
    family = np.repeat(range(count), np.arange(count) % 2 + 4)
    folds, _ = make_splits(with_families(family), "unseen", runs=11, seed=1)
    turns, tests = min(count, 5), [fold.test.tolist() for fold in folds]
    assert sorted(row for test in tests[:turns] for row in test) == list(range(len(family)))
    assert tests[turns:] == tests[:-turns] and np.ptp(list(map(len, tests))) <= 5
    fewer, _ = make_splits(with_families(family), "unseen", runs=2, seed=1)
    assert [f.seen.tolist() for f in fewer] == [f.seen.tolist() for f in folds[:2]]


@pytest.mark.parametrize(
    ("count", "method", "cross_validate"),
    [(60, "unseen", True), (10, "random", True), (20, "unseen", False)],
)
def test_otherwise_a_tenth_is_tested(count, method, cross_validate):
    problems = with_families(np.repeat(range(count), 2))
    (fold,), _ = make_splits(problems, method, 1, 0, cross_validate=cross_validate)
    assert len(fold.test) == len(problems) / 10


@given(st.lists(st.integers(1, 12), min_size=3, max_size=15), st.integers(0, 99))
def test_families_of_any_sizes_stay_whole(sizes, seed):
    family = np.repeat(range(len(sizes)), sizes)
    splits, held_out = make_splits(with_families(family), "unseen", runs=4, seed=seed)
    assert held_out == "families"
    for split in splits:
        assert all(len(part) for part in parts(split))
        assert sorted(np.concatenate(parts(split))) == list(range(len(family)))
        assert all(not set(family[a]) & set(family[b]) for a, b in combinations(parts(split), 2))


def test_the_papers_sizes_and_a_limit():
    problems = with_families(range(2304))
    for limit, sizes in [
        (None, [1658, 415]),
        (2073, [1658, 415]),
        (9999, [1658, 415]),
        (50, [40, 10]),
    ]:
        (split,), _ = make_splits(problems, "random", 1, 0, limit)
        assert [len(part) for part in parts(split)] == [*sizes, 231]


def test_mixed_sentences_hold_out_answer_sets(tmp_path):
    rows = problem_rows()
    mixed = [[rows[(i + 8) % 80][3], *row[1:]] for i, row in enumerate(rows)]
    problems = read_problems(write_problems(tmp_path / "a.csv", mixed))
    (split,), held_out = make_splits(problems, "unseen", 1, 0)
    assert held_out == "answer sets"
    assert not set(problems.candidates[split.test].flat) & set(problems.candidates[split.seen].flat)
    assert 0 < overlap(problems, split.seen, split.test) < 1


@pytest.mark.parametrize("method", ["unseen", "random"])
def test_a_given_split_is_kept(tmp_path, method):
    rows = [[*row, "Test" if i % 10 == 0 else "train"] for i, row in enumerate(problem_rows())]
    problems = read_problems(write_problems(tmp_path / "a.csv", rows, [*HEADER, "split"]))
    splits, held_out = make_splits(problems, method, 3, 0)
    assert held_out == "given"
    assert all(split.test.tolist() == list(range(0, 80, 10)) for split in splits)
    leak = overlap(problems, splits[0].train, splits[0].validation)
    assert (leak == 0) == (method == "unseen")


def test_too_little_to_split():
    with pytest.raises(InputError, match="too few"):
        make_splits(with_families([0, 1]), "unseen", 1, 0)
    only_tests = replace(with_families(range(5)), part=np.full(5, "test", object))
    with pytest.raises(InputError, match="no training problems"):
        make_splits(only_tests, "unseen", 1, 0)


def test_too_few_named_families_are_never_cut():
    with pytest.raises(InputError, match="too few families"):
        make_splits(with_families([0, 1] * 20), "unseen", 1, 0)
