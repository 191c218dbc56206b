"""A published accuracy, on the published data and model. It skips without either."""

import pytest

import tfblm
from tfblm.encoders.registry import DEFAULT_ENCODER, load_encoder


def test_the_vae_reaches_the_papers_accuracy_on_type_i(real_data):
    try:
        encoder = load_encoder(DEFAULT_ENCODER)
    except (tfblm.InputError, OSError) as error:
        pytest.skip(f"mBERT can't be had: {error}")
    options = {"probe": "vae", "split": "random", "runs": 1, "controls": "shuffled-labels"}
    (score,) = tfblm.run(real_data / "blm/agrf/type_I", encoder=encoder, **options).scores
    # Nastase and Merlo (2023), Table 3, has 0.996. A test problem is worth 0.004.
    assert score.accuracy >= 0.98
    # Training has seen these sentences, so a control that kept the true labels would be near 1.
    assert score.controls["shuffled-labels"].accuracy < 2 * score.chance
