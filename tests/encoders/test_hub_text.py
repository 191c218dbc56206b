import shutil
from pathlib import Path

import numpy as np
import pytest

import tfblm
from tests.encoders.test_hub import save_model
from tfblm.backend import tensorflow as tf
from tfblm.encoders.protocol import Word
from tfblm.encoders.registry import load_encoder
from tfblm.errors import InputError

SENTENCES = ["Les prés sont verts", "été", *(f"x{'y' * n}" for n in range(70))]
SIZES = np.array([len(sentence.encode()) for sentence in SENTENCES])[:, None]
STRINGS = [tf.TensorSpec((None,), tf.string)]


def save_strings(folder, wrap=lambda vectors: vectors, signature=None):
    """A sentence's vector is its length in bytes, times 1 and 2."""
    model = tf.Module()
    model.weights = tf.Variable([1.0, 2.0])
    function = tf.function(
        lambda text: wrap(tf.cast(tf.strings.length(text), tf.float32)[:, None] * model.weights),
        STRINGS,
        autograph=False,
    )
    if signature is None:
        model.__call__ = function
    tf.saved_model.save(model, folder, {signature: function} if signature else {})
    return folder


def embed(encoder, sentences=SENTENCES, **options):
    Path("in.txt").write_text("\n".join(sentences), encoding="utf-8")
    return np.load(tfblm.embed("in.txt", "o.npy", encoder=encoder, overwrite=True, **options).path)


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"wrap": lambda v: {"all": v[:, None], "default": v, "pooled_output": -v}},
        {"wrap": lambda v: {"all": v[:, None], "pooled_output": v}},
        {"wrap": lambda v: {"outputs": v}, "signature": "serving_default"},
        {"wrap": lambda v: {"default": v, "other": -v}, "signature": "default"},
    ],
)
def test_strings_in_and_vectors_out(form):
    np.testing.assert_array_equal(embed(save_strings("model", **form)), SIZES * [1, 2])


def test_an_archive_has_one_layer_its_own_pooling_and_no_words():
    archive = shutil.make_archive("model", "gztar", save_strings("model"))
    vectors = embed(archive, pooling="mean", all_layers=True)
    np.testing.assert_array_equal(vectors, (SIZES * [1, 2])[:, None])
    with pytest.raises(InputError, match="only one, layer 0"):
        embed(archive, layer=1)
    with pytest.raises(InputError, match="not an ELMo model"):
        list(load_encoder(archive).encode_words([Word(("a",), 0, "a", 0, 1)]))


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda v: {"a": v, "b": v}, r"none of its outputs \(a, b\)"),
        (lambda v: v[:, None], "one vector for each sentence"),
        (lambda v: tf.cast(v, tf.int32), "one vector for each sentence"),
    ],
)
def test_other_outputs_are_refused(wrap, message):
    with pytest.raises(InputError, match=message):
        embed(save_strings("model", wrap))


def test_elmo_gives_each_layers_mean_over_words(tmp_path):
    vectors = embed(str(save_model(tmp_path / "elmo")), ["ab cdef", "a"], all_layers=True)
    np.testing.assert_array_equal(vectors[..., 0], [[3, 4, 2], [1, 1, 1]])


def save_bert(folder, lower_case):
    """A token's state is its id, and the sum of its sentence's ids."""

    def call(inputs):
        ids = tf.cast(inputs["input_word_ids"] + inputs["input_type_ids"], tf.float32)
        total = tf.reduce_sum(ids * tf.cast(inputs["input_mask"], tf.float32), 1, keepdims=True)
        states = tf.stack([ids, total + 0 * ids], axis=-1)
        return {"sequence_output": states, "pooled_output": -states[:, 0]}

    model = tf.Module()
    names = ("input_word_ids", "input_mask", "input_type_ids")
    specs = {name: tf.TensorSpec((None, None), tf.int32) for name in names}
    model.__call__ = tf.function(call, [specs], autograph=False)
    if lower_case is not None:
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "ete", "Été", "##s", "."]
        Path("vocab.txt").write_text("\n".join(tokens), encoding="utf-8")
        model.vocab_file = tf.saved_model.Asset("vocab.txt")
        model.do_lower_case = tf.Variable(lower_case)
    tf.saved_model.save(model, folder)
    return folder


@pytest.mark.parametrize(("lower_case", "word"), [(True, 4), (False, 5)])
def test_a_bert_is_tokenised_with_its_own_vocabulary(lower_case, word):
    model, sentences = save_bert("bert", lower_case), ["Étés.", "Été"]
    totals = np.array([2 + word + 6 + 7 + 3, 2 + word + 3])
    np.testing.assert_array_equal(embed(model, sentences).T, [[2, 2], totals])
    means = embed(model, sentences, pooling="mean")
    np.testing.assert_allclose(means.T, [totals / [5, 3], totals], rtol=1e-6)
    with pytest.raises(InputError, match=r"line 2: .* has 602 tokens"):
        embed(model, ["Été", "Été " * 600])


def test_token_inputs_without_a_vocabulary_are_refused():
    with pytest.raises(InputError, match="takes neither a batch of strings"):
        embed(save_bert("bert", None))
