"""Each control, where it must fire and where it must not."""

from dataclasses import replace

import numpy as np
import pytest

from tfblm import ProbeSettings
from tfblm.gender import controls
from tfblm.gender.classifiers import FoldClassifiers
from tfblm.gender.nouns import Nouns
from tfblm.gender.task import TEST, TRAIN, make_task, stratified_folds

SETTINGS = ProbeSettings(folds=3, hidden=128, batch_size=32, learning_rate=0.03, epochs=30)
RANDOM = np.random.default_rng(0)
LEMMAS = tuple("".join(RANDOM.choice(list("bdgklmaeiou"), 7)) for _ in range(400))
NOUNS = Nouns(LEMMAS, ("Com", "Com", "Com", "Neut") * 100, ((),) * 400, {}, ())
TASK = make_task(NOUNS, SETTINGS)
NOISE = RANDOM.normal(size=(400, 16))
GENDERED = NOISE + np.outer(TASK.labels, np.eye(16)[0] * 6)
# Eight occurrences each of 50 lemmas, split as if they were unrelated.
ROWS = np.arange(400)
LEAKY = replace(
    TASK,
    lemmas=TASK.lemmas[ROWS % 50],
    labels=TASK.labels[ROWS % 50],
    roles=stratified_folds(TASK.labels[ROWS % 50], ROWS, 3, 0),
)


@pytest.fixture(scope="module")
def classifiers():
    tables = {"noise": NOISE, "gendered": GENDERED, "identity": NOISE[ROWS % 50]}
    tables["poisoned"] = np.where(TASK.roles[:, :1] == TEST, NOISE + 50, GENDERED)
    return FoldClassifiers(tables, 2, SETTINGS)


def probe(classifiers, name, task=TASK):
    classifiers.fit(name, task)
    return classifiers.predict(name, task)


def test_the_control_task_passes_vectors_that_hold_gender(classifiers):
    found = controls.control_task(classifiers, "gendered", probe(classifiers, "gendered"))
    assert not found.fires
    assert found.gain.mean > 0.2
    assert found.scores.balanced_accuracy == pytest.approx(0.5, abs=0.06)


def test_the_control_task_fires_on_a_high_score_that_is_only_memory(classifiers):
    memorised = probe(classifiers, "identity", LEAKY)
    assert memorised.scores(0).accuracy > 0.95
    assert controls.control_task(classifiers, "identity", memorised).fires


def test_description_length_passes_vectors_that_hold_gender(classifiers):
    code = controls.description_length(classifiers, "gendered", TASK)
    assert not code.fires
    assert code.compression > 2


def test_description_length_fires_on_noise(classifiers):
    code = controls.description_length(classifiers, "noise", TASK)
    assert code.fires
    # The entropy of 3:1 is 0.811 bits; learning the shares costs a little more.
    assert 0.8 < code.prior_bits < 0.87


@pytest.mark.parametrize("suffixed", [True, False])
def test_the_spelling_baseline_fires_only_where_a_suffix_gives_the_gender(classifiers, suffixed):
    endings = np.array(["en", "et" if suffixed else "en"], object)[TASK.labels]
    task = TASK.spelled(TASK.lemmas + endings)
    spelling = controls.spelling_predictions(task)
    found = controls.compare(probe(classifiers, "gendered", task), spelling, 0)
    assert found.fires == suffixed
    assert found.scores.balanced_accuracy == pytest.approx(1 if suffixed else 0.5, abs=0.05)


def test_a_fold_learns_nothing_from_the_vectors_or_labels_that_it_tests(classifiers):
    def first_fold(name, task):
        classifiers.fit(name, task)
        return classifiers.log_probabilities("gendered", TASK, TASK.rows(TRAIN))[0]

    flipped = replace(TASK, labels=TASK.labels ^ (TASK.roles[:, 0] == TEST))
    np.testing.assert_allclose(
        first_fold("poisoned", flipped), first_fold("gendered", TASK), atol=1e-4
    )
