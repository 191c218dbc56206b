"""On a model whose circuit is known, interventions find that circuit and nothing else."""

import numpy as np
import pytest

from tests.interventions.planted import COPYING, DEPTH, NUMBERS, write_planted
from tfblm.encoders.language_model import LanguageModel

CIRCUIT = {(layer, "cue" if layer < COPYING else "target") for layer in range(DEPTH + 1)}
GENDER = "adjective-noun:Gender"


@pytest.mark.parametrize(
    "agreement, method, after",
    [
        ("subject-verb:Number", "swap", 0),
        (GENDER, "swap", 0),
        ("subject-verb:Number", "erase", 0.5),
    ],
)
def test_the_planted_layers_and_places_are_found(make_study, planted, agreement, method, after):
    study = make_study(planted, agreement=agreement, method=method)
    result = study.run(study.options)
    assert (result.accuracy, result.other_accuracy, result.verdict) == (1, 1, "used")
    assert len(result.values) == 2 + (agreement == GENDER)
    assert {(one.layer, one.place) for one in result.effects if one.specific} == CIRCUIT
    for one in result.effects:
        expected = after if (one.layer, one.place) in CIRCUIT else 1
        assert one.accuracy == pytest.approx(expected, abs=0.4 * after)
        assert one.effect.interval[0] <= one.accuracy - 1 <= one.effect.interval[1]
        assert one.random > 0.95 and abs(one.other_feature.mean) < 0.05
    assert "at the cue in layers 0, 1 and at the target in layers 2, 3, 4" in result.conclusion()


def test_a_feature_that_is_held_but_ignored_has_no_effect(make_study, tmp_path):
    model = LanguageModel(write_planted(tmp_path / "model", uses=NUMBERS))
    study = make_study(model, agreement=GENDER)
    held = study.passes.to_fit(DEPTH, "target")
    genders = np.eye(3)[study.task.values[held.items, 0]]
    read = held.states @ np.linalg.lstsq(held.states, genders, rcond=1e-3)[0]
    np.testing.assert_allclose(read, genders, atol=0.1)
    result = study.run(study.options)
    assert result.verdict == "no preference to change"
    assert not any(one.clear or abs(one.effect.mean) > 0.02 for one in result.effects)
    assert "nothing shows that it uses it" in result.conclusion()
