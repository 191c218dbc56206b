from pathlib import Path

import pytest

import tfblm
from tests.encoders.test_sentence_model import DENSE, MEAN, write_modules
from tests.samples import record_of

QUICK = {"probe": "ffnn", "runs": 1, "epochs": 1}


def test_a_sentence_transformers_model_is_probed_and_served_with_its_modules(data, small_bert):
    run = tfblm.run(data, encoder=write_modules(small_bert, MEAN, DENSE), **QUICK).run
    settings = record_of(run)["settings"]
    assert settings["views"] == [{"layer": 2, "pooling": "own"}]
    assert settings["design"]["width"] == 20
    with pytest.raises(tfblm.InputError, match="no pooling of their own"):
        tfblm.export(run, text=True)
    exported = tfblm.export(run).path
    tfblm.predict(exported, data)
    Path("model/1_Pooling/config.json").write_text('{"pooling_mode": "max"}')
    with pytest.raises(tfblm.InputError, match="was trained on sentence-transformers@"):
        tfblm.predict(exported, data)
