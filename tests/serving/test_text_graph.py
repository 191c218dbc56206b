import unicodedata

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from transformers import BertTokenizer

from tfblm.backend import tensorflow as tf
from tfblm.io.text import normalise
from tfblm.serving.archive import Archive
from tfblm.serving.text_graph import Normaliser, every_character
from tfblm.serving.word_pieces import WordPieces

AWKWARD = (
    "aeEoOsuİΣßé ’‘ʼ'.|#-¿中豈\t\n\x00\x1c\x85\xa0\xad\u2000\u200b\u200d\ufeff\ufffd\ue000😀"
    "\u0300\u0301\u0302\u0308\u031b\u0323\u0327\u0344\u0345\u212b\u0958"  # Accents that reorder.
    "\u1100\u1161\u11a8\uac00\u0cc6\u0cc2\u0cd5"  # Letters that compose with letters.
)
PIECES = [*AWKWARD, "[MASK]", "[mask]", "##", "aa", "aaaso"]
TEXTS = st.lists(
    st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(), max_size=5
)


def traced(function):
    return tf.function(
        function, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False
    )


@pytest.fixture(scope="module")
def normalised():
    graph = traced(Normaliser(Archive()))
    return lambda texts: [text.decode() for text in graph(texts).numpy()]


@pytest.fixture(scope="module", params=[False, True], ids=["cased", "uncased"])
def tokenizers(request):
    letters = "aeEosiσßé'.|#中\u0301\u0307\u1100\u1161\uac00"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "aa", "aaas", "##aso", "mask", *letters]
    pieces += [f"##{letter}" for letter in letters]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = BertTokenizer(vocabulary, do_lower_case=request.param)
    return tokenizer, traced(WordPieces(Archive(), tokenizer.backend_tokenizer))


@settings(max_examples=150)
@given(TEXTS)
@example(["L’e\u0301te\u0301\xa0 est  là\n", "", "\u0301a", "e\u0302\u0323", "a\u0305\u0301"])
def test_the_graph_normalises_as_python_does(normalised, texts):
    assert normalised(texts) == list(map(normalise, texts))


def test_every_character_with_parts_is_put_together_as_python_does(normalised):
    whole = [c for c in every_character() if not unicodedata.is_normalized("NFD", c)]
    texts = whole + [unicodedata.normalize("NFD", character) for character in whole]
    assert normalised(texts) == list(map(normalise, texts))


@settings(max_examples=100)
@given(TEXTS)
@example(["a" * 100, "a" * 101, "aaaso aaaz a[MASK]É", ""])
def test_the_graph_tokenizes_as_hugging_face_does(tokenizers, texts):
    tokenizer, graph = tokenizers
    texts = list(map(normalise, texts))
    assert graph(texts).to_list() == [tokenizer(text)["input_ids"] for text in texts]
