import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from tfblm import InputError
from tfblm.evaluation.folds import stratified_folds
from tfblm.evaluation.predictions import prediction_rows
from tfblm.evaluation.scores import accuracy_interval, difference
from tfblm.gender.nouns import Nouns
from tfblm.gender.scores import chance_accuracy, gender_scores
from tfblm.gender.task import make_task


def task_of(genders, stems=None):
    lemmas = tuple(f"n{i}" for i in range(len(genders)))
    return make_task(Nouns(lemmas, tuple(genders), ((),) * len(lemmas), {}, ()), 10, stems)


def answering(task, probabilities):
    return prediction_rows(task, np.arange(len(task.labels)), np.log(probabilities), 0)


def guessing(task, labels):
    return answering(task, np.where(np.eye(len(task.classes))[labels], 0.9, 0.1))


def occurring(task, counts):
    arrays = (task.lemmas, task.words, task.labels, task.stems)
    return type(task)(*(np.repeat(one, counts) for one in arrays), task.classes)


@given(st.lists(st.integers(0, 29), max_size=80), st.integers(1, 10))
def test_a_group_or_a_lemma_has_one_role_in_each_fold(stems, folds):
    stems = [f"s{stem}" for stem in [*range(30), *stems]]
    task = task_of(["ab"[i % 2] for i in range(len(stems))], stems)
    counts = [1 + i % 3 for i in range(len(stems))]
    task, stems = occurring(task, counts), np.repeat(stems, counts)
    for fold in stratified_folds(task.labels, task.groups, folds, 0):
        assert sum(len(set(stems[rows])) for rows in vars(fold).values()) == 30


def test_one_fold_is_the_papers_split():
    task = task_of("a" * 700 + "b" * 300)
    (fold,) = stratified_folds(task.labels, task.groups, 1, 0)
    assert [len(rows) for rows in vars(fold).values()] == [800, 100, 100]
    frame = prediction_rows(task, fold.test, np.eye(2)[task.labels[fold.test]], 0)
    scores = gender_scores(task, frame, 0)
    assert (scores.accuracy, scores.nouns) == (1, 100)


def test_too_little_data_is_refused():
    for genders in ("ab" * 9, "a" * 40):
        with pytest.raises(InputError, match="a probe needs 20 unrelated nouns, and two genders"):
            task_of(genders)


@given(st.integers(0, 1000))
def test_scores_match_scikit_learn(seed):
    task = task_of("a" * 20 + "b" * 10 + "c" * 5)
    probabilities = np.random.default_rng(seed).dirichlet([1, 1, 1], 35)
    scores = gender_scores(task, answering(task, probabilities), 0)
    guesses = probabilities.argmax(axis=1)
    assert (scores.accuracy, scores.balanced_accuracy, scores.loss) == pytest.approx(
        (
            metrics.accuracy_score(task.labels, guesses),
            metrics.balanced_accuracy_score(task.labels, guesses),
            metrics.log_loss(task.labels, probabilities),
        )
    )
    assert (scores.majority, scores.chance) == pytest.approx((20 / 35, 525 / 35**2))


def test_a_frequent_lemma_counts_once():
    task = occurring(task_of("ab" * 10), [500] + [1] * 19)
    guesses = np.where(task.lemmas == "n0", 1 - task.labels, task.labels)
    scores = gender_scores(task, guessing(task, guesses), 0)
    assert (scores.accuracy, scores.nouns, scores.majority) == (0.95, 20, 0.5)


def test_ties_are_split():
    task = task_of("a" * 30 + "b" * 10)
    assert gender_scores(task, answering(task, np.full((40, 2), 0.5)), 0).accuracy == 0.5


def test_pairing_shows_a_gain_that_separate_intervals_hide_unless_one_stem_holds_it():
    def systems(stems):
        task = task_of("ab" * 200, stems)
        wrong = np.arange(400)
        return (guessing(task, task.labels ^ (wrong < errors)) for errors in (100, 110))

    better, worse = systems(None)
    assert accuracy_interval(better)[0] < accuracy_interval(worse)[1]
    assert difference(better, worse).mean == pytest.approx(0.025)
    assert difference(better, worse).interval[0] > 0
    better, worse = systems([f"s{i // 10}" for i in range(400)])
    assert difference(better, worse).interval[0] <= 0


def test_the_chance_correction_gives_the_papers_table_2():
    accuracy = np.array([[93.55, 73.89, 73.37], [81.18, 91.81, 78.50], [71.32, 78.54, 93.34]])
    printed = np.array([[32.03, 15.25, 11.37], [22.54, 35.33, 19.50], [9.32, 19.54, 31.15]])
    shares = np.array([[0.74, 0.26], [0.68, 0.32], [0.75, 0.25]])
    chance = np.array([[chance_accuracy(source, target) for target in shares] for source in shares])
    off = printed - (accuracy - 100 * chance)
    np.testing.assert_allclose(off, np.diag([0, 0, 0.31]), atol=0.005)
