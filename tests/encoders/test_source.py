"""Finding again the encoder that an exported probe was trained on."""

import numpy as np
import pytest

from tests.encoders.test_registry import EXPECTED, OWN, TEXTS, counts
from tfblm.encoders.protocol import View, Word
from tfblm.encoders.registry import load_encoder
from tfblm.encoders.store import embed_sentences, embed_words
from tfblm.errors import InputError
from tfblm.serving.manifest import Source


def source_of(given, views=OWN):
    encoder = load_encoder(given, texts=["a training sentence"])
    return Source(encoder.name, "float32", encoder.identity, tuple(views))


def test_a_function_or_a_file_encodes_new_texts():
    source = source_of(counts)
    np.savez("v.npz", sentences=TEXTS, vectors=EXPECTED)
    for given in (counts, "v.npz"):
        assert embed_sentences(source.load(given, TEXTS), TEXTS, OWN)[:, 0].tolist() == EXPECTED
    words = [Word(("a", "cat"), 1, "a cat", 2, 5)]
    assert embed_words(source.load(counts, words=words), words).tolist() == [[[3, 0]]]


def test_a_function_must_be_given_and_have_the_layers(small_bert):
    with pytest.raises(InputError, match="function counts; pass that function as encoder="):
        source_of(counts).load(texts=TEXTS)
    with pytest.raises(InputError, match="function counts, not of "):
        source_of(counts).load(small_bert)
    with pytest.raises(InputError, match="no layer 1"):
        source_of(counts, [View(1, "own")]).load(counts, TEXTS)


def test_a_function_cannot_stand_in_for_a_model(small_bert):
    source = source_of(small_bert)
    assert source.load().identity == source.load(load_encoder(small_bert)).identity
    with pytest.raises(InputError, match=r"trained on transformer@.* but function counts is"):
        source.load(counts, TEXTS)
