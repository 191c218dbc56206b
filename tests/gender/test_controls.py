"""Each control, where it must fire and where it must not."""

from dataclasses import replace

import numpy as np
import pytest

from tfblm import ProbeSettings
from tfblm.evaluation.evaluate import Evaluator
from tfblm.evaluation.folds import stratified_folds
from tfblm.evaluation.scores import accuracy, option_scores
from tfblm.evaluation.spec import HELD_OUT, Part
from tfblm.evaluation.vectors import FixedVectors
from tfblm.gender.nouns import Nouns
from tfblm.gender.options import GenderOptions
from tfblm.gender.study import GenderStudy, Probed
from tfblm.gender.task import make_task

SETTINGS = ProbeSettings(folds=3, hidden=128, batch_size=32, learning_rate=0.03, epochs=30)
RANDOM = np.random.default_rng(0)
LEMMAS = tuple("".join(RANDOM.choice(list("bdgklmaeiou"), 7)) for _ in range(400))
NOUNS = Nouns(LEMMAS, ("Com", "Com", "Com", "Neut") * 100, ((),) * 400, {}, ())
TASK = make_task(NOUNS, SETTINGS.folds)
FOLDS = tuple(stratified_folds(TASK.labels, TASK.groups, 3, 0))
NOISE = RANDOM.normal(size=(400, 16))
GENDERED = NOISE + np.outer(TASK.labels, np.eye(16)[0] * 6)
# Eight occurrences each of 50 lemmas, split as if they were unrelated.
ROWS = np.arange(400)
LEAKY = replace(TASK, lemmas=TASK.lemmas[ROWS % 50], labels=TASK.labels[ROWS % 50], stems=ROWS)


@pytest.fixture(scope="module")
def evaluator(tmp_path_factory):
    with Evaluator(tmp_path_factory.mktemp("fits")) as shared:
        yield shared


class OneProbe(GenderStudy):
    def __init__(self, task, table, folds=FOLDS, part=None):
        super().__init__(GenderOptions(settings=replace(SETTINGS, controls=True)))
        self.probed, self.part = Probed(task, FixedVectors(table), folds), part

    def make_systems(self):
        return {"probe": self.probed}

    def tests(self, name):
        return {HELD_OUT: self.part or self.probed.part()}

    def summarise(self, predictions, folder):
        return accuracy(predictions.of("probe", HELD_OUT)), self.controls(predictions, "probe")


def probe(*given, **named):
    return replace(OneProbe(*given, **named).probes["probe"], logs=None, weights=None)


def controlled(evaluator, *given):
    """The probe's accuracy, and its controls."""
    study = OneProbe(*given)
    specs = [replace(spec, logs=None, weights=None) for spec in study.specs]
    return study.summarise(evaluator.evaluate(specs), None)


def test_the_control_task_passes_vectors_that_hold_gender(evaluator):
    found = controlled(evaluator, TASK, GENDERED)[1].control_task
    assert not found.fires
    assert found.gain.mean > 0.2
    assert found.scores.balanced_accuracy == pytest.approx(0.5, abs=0.06)


def test_the_control_task_fires_on_a_high_score_that_is_only_memory(evaluator):
    folds = tuple(stratified_folds(LEAKY.labels, ROWS, 3, 0))
    memorised, found = controlled(evaluator, LEAKY, NOISE[ROWS % 50], folds)
    assert memorised > 0.95
    assert found.control_task.fires


def test_description_length_passes_vectors_that_hold_gender(evaluator):
    code = controlled(evaluator, TASK, GENDERED)[1].description_length
    assert not code.fires
    assert code.compression > 2


def test_description_length_fires_on_noise(evaluator):
    code = controlled(evaluator, TASK, NOISE)[1].description_length
    assert code.fires
    # The entropy of 3:1 is 0.811 bits; learning the shares costs a little more.
    assert 0.8 < code.prior_bits < 0.87


@pytest.mark.parametrize("suffixed", [True, False])
def test_the_spelling_baseline_fires_only_where_a_suffix_gives_the_gender(evaluator, suffixed):
    endings = np.array(["en", "et" if suffixed else "en"], object)[TASK.labels]
    found = controlled(evaluator, replace(TASK, words=TASK.lemmas + endings), GENDERED)[1].spelling
    assert found.fires == suffixed
    assert found.scores.balanced_accuracy == pytest.approx(1 if suffixed else 0.5, abs=0.05)


def test_a_fold_learns_nothing_from_the_vectors_or_labels_that_it_tests(evaluator):
    trained = Part(TASK, FixedVectors(GENDERED), [fold.train for fold in FOLDS])

    def by_fold(task, table):
        frame = evaluator.evaluate([probe(task, table, FOLDS, trained)]).of("probe", HELD_OUT)
        return [option_scores(own) for _, own in frame.groupby("fold")]

    tested = np.isin(ROWS, FOLDS[0].test)
    flipped = TASK.with_answers(TASK.labels ^ tested)
    poisoned = by_fold(flipped, np.where(tested[:, None], NOISE + 50, GENDERED))
    clean = by_fold(TASK, GENDERED)
    np.testing.assert_allclose(poisoned[0], clean[0], atol=1e-4)
    assert not np.allclose(poisoned[1], clean[1], atol=0.1)
