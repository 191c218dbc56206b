import gc
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.local_server import server  # noqa: F401
from tfblm.backend import tensorflow as tf
from tfblm.encoders.hub import HubEncoder
from tfblm.encoders.protocol import Word
from tfblm.errors import InputError
from tfblm.fetch.download import DownloadError

# ruff: noqa: F811

WORDS = [
    Word(("ett", "stort", "hus"), 1, "ett stort hus", 4, 9),
    Word(("en", "häst"), 1, "en häst", 3, 7),
    Word(("ett", "stort", "hus"), 2, "ett stort hus", 10, 13),
]
# Per layer: the word's length in bytes, the bytes up to it, and its sentence's length in words.
EXPECTED = np.array([[5, 8, 3], [5, 7, 2], [3, 11, 3]])[:, :, None] * [1, 2, 1, 2]


def elmo_outputs(weights, tokens, sequence_len):
    size = tf.cast(tf.strings.length(tokens), tf.float32)[..., None]
    length = tf.cast(sequence_len, tf.float32)[:, None, None] * tf.ones_like(size)
    twice = tf.tile(weights, [2])
    return {
        "word_emb": size * weights,
        "lstm_outputs1": tf.cumsum(size, 1) * twice,
        "lstm_outputs2": length * twice,
        "elmo": size * twice,
    }


def save_model(folder, weights=(1.0, 2.0), signature="tokens"):
    model = tf.Module()
    model.weights = tf.Variable(weights)
    function = tf.function(
        lambda tokens, sequence_len: elmo_outputs(model.weights, tokens, sequence_len),
        [tf.TensorSpec((None, None), tf.string), tf.TensorSpec((None,), tf.int32)],
        autograph=False,
    )
    tf.saved_model.save(model, str(folder), {signature: function})
    return folder


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("hub") / "elmo")


def check(encoder):
    assert (encoder.width, encoder.depth) == (4, 2)
    gc.collect()
    positions, vectors = map(np.concatenate, zip(*encoder.encode_words(WORDS), strict=True))
    np.testing.assert_array_equal(vectors[np.argsort(positions)], EXPECTED)


def test_folder(saved):
    assert HubEncoder.accepts(str(saved)) and not HubEncoder.accepts(str(saved.parent))
    check(HubEncoder(saved))


def test_a_tf1_module_as_elmo_was_published(tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        inputs = {
            "tokens": v1.placeholder(tf.string, (None, None)),
            "sequence_len": v1.placeholder(tf.int32, (None,)),
        }
        outputs = elmo_outputs(v1.Variable([1.0, 2.0], use_resource=False), **inputs)
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(tmp_path / "module"))
        signatures = {"tokens": v1.saved_model.predict_signature_def(inputs, outputs)}
        builder.add_meta_graph_and_variables(session, [], signatures)
        builder.add_meta_graph(["train"], signatures)
        builder.save()
    (tmp_path / "module/tfhub_module.pb").write_bytes(b"\x08\x03")
    check(HubEncoder(tmp_path / "module"))


@pytest.mark.parametrize(("kind", "wrapped"), [("gztar", False), ("zip", True)])
def test_archive(saved, kind, wrapped):
    archive = shutil.make_archive("elmo", kind, saved.parent if wrapped else saved)
    assert HubEncoder.accepts(archive)
    check(encoder := HubEncoder(archive))
    assert encoder.identity == HubEncoder(saved).identity


def test_handle_is_downloaded_on_first_use_once_and_only_whole(saved, server):
    body = Path(shutil.make_archive("elmo", "gztar", saved)).read_bytes()
    handle, address = f"{server.url}/elmo/3", "/elmo/3?tf-hub-format=compressed"
    encoder = HubEncoder(handle)
    assert HubEncoder.accepts(handle) and not server.requests
    server.files[address] = body[:-30]
    with pytest.raises(DownloadError):
        check(encoder)
    server.files[address] = body
    check(encoder)
    server.files = {}
    assert HubEncoder(handle).identity == HubEncoder(saved).identity


def test_identity_changes_with_the_variables_alone(saved, tmp_path):
    other = save_model(tmp_path / "other", weights=(1.0, 3.0))
    shutil.copy(saved / "saved_model.pb", other)
    assert HubEncoder(other).identity != HubEncoder(saved).identity


def test_other_and_damaged_models_are_refused(tmp_path):
    other = save_model(tmp_path / "other", signature="serving_default")
    with pytest.raises(InputError, match="not an ELMo model"):
        check(HubEncoder(other))
    shutil.rmtree(other / "variables")
    with pytest.raises(InputError, match="can't be loaded"):
        check(HubEncoder(other))
    (other / "saved_model.pb").unlink()
    with pytest.raises(InputError, match="found 0"):
        check(HubEncoder(other))
