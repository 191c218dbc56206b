from dataclasses import replace

import numpy as np
import pytest

from tests.samples import problem_rows, write_problems
from tfblm.blm.controls import ContextWithheld
from tfblm.blm.readers import read_problems
from tfblm.blm.subspace import GrammarSubspace
from tfblm.blm.task import BlmTask
from tfblm.evaluation.task import Dataset
from tfblm.evaluation.transforms import PermutedDimensions, RandomAnswers

TRAIN = np.arange(64)


@pytest.fixture
def data(tmp_path):
    """Every other problem has three candidates. A vector is two views, each 12 wide."""
    rows = problem_rows()
    for row in rows[::2]:
        row[6] = row[5]
    task = BlmTask(read_problems(write_problems(tmp_path / "a.csv", rows)))
    shape = (len(task.problems.sentences) + 1, 24)
    return Dataset(task, np.random.default_rng(0).standard_normal(shape, "float32"))


def test_every_view_and_row_gets_the_same_order_of_dimensions(data):
    numbered = replace(data, table=np.arange(data.table.size, dtype="f").reshape(-1, 24))
    first, other = (PermutedDimensions(12, n).fit(data, TRAIN, 0)(numbered).table for n in (0, 1))
    (order,) = np.unique(first.reshape(-1, 12) % 12, axis=0).tolist()
    assert sorted(order) == list(range(12)) != order
    assert np.array_equal(first // 12, numbered.table // 12) and not np.array_equal(first, other)


def test_random_answers_are_among_those_offered_and_leave_the_task_alone(data):
    guessed = RandomAnswers(0).fit(data, TRAIN, 0)(data).task
    assert (set(guessed.answers[::2]), set(guessed.answers[1::2])) == ({0, 1, 2}, {0, 1, 2, 3})
    assert set(data.task.answers) == {0} and guessed.digest != data.task.digest
    assert guessed.groups.tolist() == data.task.groups.tolist()


@pytest.mark.parametrize("transform", [ContextWithheld(), GrammarSubspace()])
def test_only_the_training_part_is_read(data, transform):
    def fitted(spoiled):
        table = data.table.copy()
        table[data.task.problems.sentences_in(spoiled)] *= 9
        own = replace(data, table=table)
        changed = transform.fit(own, TRAIN, 0)(own)
        return changed.projection[1] if changed.projection else changed.table[-1]

    clean = fitted(np.arange(0))
    np.testing.assert_allclose(fitted(np.arange(64, 80)), clean, atol=1e-5)
    assert not np.allclose(fitted(np.arange(16)), clean, atol=1e-2)
