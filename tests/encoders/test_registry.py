"""Encoders as names, objects and functions, and their pickles."""

import pickle
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from tests.encoders.test_store import Counting
from tfblm.encoders.protocol import SentenceEncoder, TextError, View, Word
from tfblm.encoders.registry import load_encoder, load_sentence_encoder, load_word_encoder, view_of
from tfblm.encoders.store import embed_sentences, embed_words, fill_sentences
from tfblm.errors import InputError
from tfblm.io.files import cache_folder

TEXTS = ["a", "b b", "a", "c a b"]
EXPECTED = [[1, 0], [3, 1], [1, 0], [5, 2]]
OWN = [View(0, "own")]


def counts(texts):
    return [[len(text), text.count(" ")] for text in texts]


def vectors_of(function, texts=TEXTS):
    return embed_sentences(load_sentence_encoder(function, texts=texts), texts, OWN)[:, 0].tolist()


def test_an_object_without_the_base_class_gets_the_defaults():
    encoder = load_sentence_encoder(Counting())
    assert (encoder.name, encoder.identity, encoder.pools_itself) == ("Counting", "test", False)
    assert encoder.loading_seconds == 0 and encoder.unload() is encoder.untrained(0) is None
    assert load_encoder(encoder) is encoder
    with pytest.raises(InputError, match="Counting encodes sentences, not words"):
        load_word_encoder(Counting())


def test_an_object_without_the_base_class_keeps_its_own_abilities():
    class Able(Counting):
        name, pools_itself = "able", True

        def untrained(self, seed):
            return Counting(f"seed {seed}")

        def unload(self):
            self.asked.append("unload")

    (encoder := load_encoder(able := Able())).unload()
    assert (encoder.name, able.asked) == ("able", ["unload"])
    assert encoder.untrained(3).identity == "seed 3"
    assert view_of(encoder, None, "mean") == View(1, "own")


def test_a_subclass_must_have_an_identity():
    class Nameless(SentenceEncoder):
        width, depth, encode = 2, 1, Counting.encode

    with pytest.raises(NotImplementedError, match="Nameless must set identity"):
        embed_sentences(Nameless(), ["a"], OWN)


class LikeSentenceTransformer:
    def __call__(self, features):
        return features["input_ids"]

    def encode(self, texts):
        return np.array(counts(texts))


@pytest.mark.parametrize(
    ("thing", "message"),
    [
        (LikeSentenceTransformer(), "has no identity; .* such as model.encode"),
        (Counting, "Counting is a class"),
        (None, "NoneType is not an encoder.* to an array$"),
        (np.eye(2), "ndarray is not an encoder"),
    ],
)
def test_what_is_no_encoder_is_refused(thing, message):
    with pytest.raises(InputError, match=message):
        load_encoder(thing, texts=TEXTS)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (counts, "counts"),
        (partial(counts), "counts"),
        (LikeSentenceTransformer().encode, "LikeSentenceTransformer.encode"),
        (lambda texts: sparse.coo_matrix(counts(texts)), "<lambda>"),
    ],
)
def test_a_function_is_an_encoder(function, name):
    assert vectors_of(function) == EXPECTED
    assert load_encoder(function, texts=TEXTS).name == f"function {name}"


def test_a_function_may_return_tensors():
    torch = pytest.importorskip("torch")
    from tfblm.backend import tensorflow as tf

    learning = partial(torch.tensor, dtype=torch.bfloat16, requires_grad=True)
    assert vectors_of(lambda texts: learning(counts(texts))) == EXPECTED
    assert vectors_of(lambda texts: list(map(learning, counts(texts)))) == EXPECTED
    assert vectors_of(lambda texts: tf.cast(counts(texts), tf.bfloat16)) == EXPECTED


def test_a_function_sees_each_text_once_in_batches_and_leaves_no_cache():
    calls, texts = [], [f"text  {i % 600}" for i in range(1500)]
    encoder = load_encoder(lambda some: calls.append(some) or counts(some), texts=[None, *texts])
    assert list(map(len, calls)) == [256, 256, 88]
    assert {text for call in calls for text in call} == {f"text {i}" for i in range(600)}
    fill_sentences(encoder, texts, OWN, lambda job, shards: pytest.fail("nothing to fill"))
    assert embed_sentences(encoder, texts, OWN)[:, 0, 0].tolist() == [len(t) - 1 for t in texts]
    assert len(calls) == 3 and not cache_folder().exists()
    with pytest.raises(TextError, match="'other' is not among"):
        embed_sentences(encoder, ["other"], OWN)


def test_a_functions_identity_follows_its_vectors():
    def identity(scale, texts=TEXTS):
        return load_encoder(lambda some: scale * np.array(counts(some)), texts=texts).identity

    assert identity(1).startswith("function@") and identity(1) == identity(1, TEXTS[::-1])
    assert len({identity(1), identity(2), identity(1, ["x", "b b", "c a b"])}) == 3


def test_a_function_gets_words_without_their_sentences_and_may_give_layers():
    words = [Word(("a", "cat"), 1, "a cat", 2, 5), Word(("a", "cat"), 0, "a cat", 0, 1)]
    encoder = load_word_encoder(lambda forms: np.array(counts(forms))[..., None], words=words)
    assert (encoder.depth, encoder.width) == (1, 1)
    assert embed_words(encoder, words).tolist() == [[[3], [0]], [[1], [0]]]


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda n: np.ones(n), r"\(256, width\).* not float64 \(256,\)"),
        (lambda n: np.ones((n - 1, 2)), r"not float64 \(255, 2\)"),
        (lambda n: np.ones((n, 0)), r"not float64 \(256, 0\)"),
        (lambda n: np.ones((n, 2), complex), "not complex128"),
        (lambda n: np.ones((n, n)), r"\(1, 256\), and then \(1, 44\)"),
        (lambda n: [[1] * (i + 1) for i in range(n)], "must return numbers"),
        (lambda n: [["1"]] * n, "must return numbers"),
        (lambda n: None, "not NoneType"),
        (lambda n: np.full((n, 2), np.nan), "NaN or infinity for '100'"),
        (lambda n: np.full((n, 2), 1e300), "NaN or infinity"),
    ],
)
def test_a_bad_result_names_the_function(result, message):
    def faulty(texts):
        return result(len(texts))

    with pytest.raises(InputError, match=f"function .*faulty .*{message}"):
        load_encoder(faulty, texts=map(str, range(300)))


def test_a_function_needs_texts_and_has_one_precision():
    with pytest.raises(InputError, match="no texts"):
        load_encoder(counts)
    with pytest.raises(InputError, match="precision"):
        load_encoder(counts, "bfloat16", TEXTS)


def saved(kind, small_bert):
    """A model of this kind, by a relative path."""
    if kind == "npz":
        np.savez("model.npz", sentences=TEXTS, vectors=np.tile(EXPECTED, 2000))
        return "model.npz"
    if kind == "torch":
        from tests.encoders.test_torch_transformer import save

        save("model", "gpt2", "$A")
    elif kind == "elmo":
        from tests.encoders.test_elmo import write_model

        write_model(Path("model"))
    elif kind == "hub":
        from tests.encoders.test_hub_text import save_strings

        return Path(shutil.make_archive("model", "zip", save_strings("folder"))).name
    else:
        shutil.copytree(small_bert, "model")
    return Path("model")


@pytest.mark.parametrize("kind", ["keras", "untrained", "torch", "elmo", "hub", "npz", "function"])
def test_a_used_encoder_pickles_small_and_works_in_another_folder(kind, small_bert, monkeypatch):
    def encode(encoder):
        if kind == "elmo":
            return list(encoder.encode_words([Word(("ett", "hus"), 1, "ett hus", 4, 7)]))
        return list(encoder.encode(TEXTS, [view_of(encoder, None, "mean")]))

    given = counts if kind == "function" else saved(kind, small_bert)
    encoder = load_encoder(given, texts=TEXTS)
    assert encoder.name == ("function counts" if kind == "function" else str(given))
    assert (encoder.untrained(0) is not None) == (kind in ("keras", "untrained", "torch"))
    encoder = encoder.untrained(1) if kind == "untrained" else encoder
    expected, pickled = encode(encoder), pickle.dumps(encoder)
    assert len(pickled) < 5000

    Path("worker").mkdir()
    monkeypatch.chdir("worker")
    encoder.unload()
    for again in (pickle.loads(pickled), encoder):
        assert (again.identity, again.name) == (encoder.identity, encoder.name)
        np.testing.assert_equal(encode(again), expected)
