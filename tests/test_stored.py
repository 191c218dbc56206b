"""What a release stored must open in every later one. Add files here; never remake them.

stored/ has a cache and three run folders of format 1, for the problems of samples.py.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from tfblm.blm.predictions import read_predictions

from tests.samples import problem_rows
from tfblm.encoders.protocol import View
from tfblm.encoders.store import embed_sentences
from tfblm.evaluation.runs import read_run

STORED = Path(__file__).parent / "stored"


class Gone:
    """An encoder that can't encode, so its vectors must come from the cache."""

    identity, width, depth = "stored", 48, 0


@pytest.mark.parametrize("probe", ["dual-vae", "dual-vae-1d", "rule"])
def test_a_format_1_run_and_cache_give_their_scores(probe, tmp_path):
    import keras

    import tfblm.probes.rule  # noqa: F401

    shutil.copytree(STORED / "cache", tmp_path / "cache")
    folder = STORED / probe
    assert read_run(folder)["format"] == 1
    row = read_predictions(folder)[0]
    sentences = problem_rows(3)[int(row["line"]) - 2][:7]
    vectors = embed_sentences(Gone(), sentences, [View(0, "own")]).reshape(1, 7, -1)
    inputs = {"context": vectors[:, :3], "candidates": vectors[:, 3:], "truth": np.eye(4)[:1]}
    scores = keras.models.load_model(folder / "weights/run-1.keras")(inputs)["scores"]
    np.testing.assert_allclose(scores[0], json.loads(row["scores"]), atol=1e-4)
