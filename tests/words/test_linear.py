"""The closed-form probe, against scikit-learn's ridge regression."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from tfblm.evaluation.folds import stratified_folds
from tfblm.evaluation.task import Dataset
from tfblm.gender.task import GenderTask
from tfblm.words.linear import PENALTIES, LinearClassifier
from tfblm.words.task import LabelTask


def problem(seed, count=150, width=12, classes=3, kind=LabelTask):
    random = np.random.default_rng(seed)
    lemmas = random.integers(count // 2, size=count)
    labels, scales = lemmas % classes, random.uniform(0.5, 20, width)
    table = random.normal(size=(count, width)) + random.normal(size=(classes, width))[labels] / 2
    task = kind(lemmas, lemmas, labels, lemmas, tuple("abcde"[:classes]))
    return Dataset(task, np.float32(table * scales + 300))


def scored(data, folds):
    fitted = LinearClassifier().fit(data, folds, 0, None, "")
    return fitted.score(data, [fold.test for fold in folds])


@settings(max_examples=12)
@given(st.integers(0, 999), st.integers(1, 4), st.sampled_from([LabelTask, GenderTask]))
def test_it_is_ridge_regression_with_a_penalty_that_validation_prefers(seed, count, kind):
    data = problem(seed, kind=kind)
    x, y, weights = np.float64(data.table), np.eye(3)[data.task.labels], data.task.weights
    folds = stratified_folds(data.task.labels, data.task.groups, count, seed)
    for fold, ours in zip(folds, scored(data, folds), strict=True):
        spread = np.diag(np.cov(x[fold.train].T, aweights=weights[fold.train], bias=True))
        z, size = x / np.sqrt(spread + 0.01 * spread.mean()), weights[fold.train].sum()
        ridges = [
            Ridge(penalty * size).fit(z[fold.train], y[fold.train], weights[fold.train])
            for penalty in PENALTIES
        ]
        held = fold.validation
        errors = [weights[held] @ ((r.predict(z[held]) - y[held]) ** 2).sum(1) for r in ridges]
        ours = ours - ours.mean(axis=1, keepdims=True)
        theirs = [ridge.predict(z[fold.test]) - 1 / 3 for ridge in ridges]
        gaps = [abs(ours / abs(ours).max() - one / abs(one).max()).max() for one in theirs]
        chosen = int(np.argmin(gaps))
        assert gaps[chosen] < 1e-3
        assert errors[chosen] <= min(errors[max(chosen - 1, 0) : chosen + 2]) * 1.0001


def test_a_fold_reads_nothing_of_its_test_part():
    data = problem(0)
    folds = stratified_folds(data.task.labels, data.task.groups, 3, 0)
    labels, table, (hidden, *rest) = data.task.labels.copy(), data.table.copy(), folds[1].test
    labels[folds[1].test], table[rest] = 0, 290
    changed = replace(data, task=data.task.with_answers(labels), table=table)
    assert hidden not in rest
    assert scored(changed, folds)[1][0] == pytest.approx(scored(data, folds)[1][0], abs=1e-3)


@pytest.mark.parametrize("kind", ["constant", "collinear", "wide"])
def test_degenerate_vectors_give_probabilities(kind):
    data = problem(1, count=40, width=300)
    table = {"constant": data.table * 0 + 5, "collinear": data.table[:, [0] * 300]}
    data = replace(data, table=table.get(kind, data.table))
    for scores in scored(data, stratified_folds(data.task.labels, data.task.groups, 2, 0)):
        assert np.exp(scores).sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_its_probabilities_are_as_often_right_as_they_say():
    data = problem(2, count=6000, width=6)
    folds = stratified_folds(data.task.labels, data.task.groups, 3, 0)
    scores, rows = np.concatenate(scored(data, folds)), np.concatenate([f.test for f in folds])
    accuracy = np.mean(scores.argmax(axis=1) == data.task.labels[rows])
    assert 0.5 < accuracy < 0.9
    assert np.exp(scores.max(axis=1)).mean() == pytest.approx(accuracy, abs=0.04)
