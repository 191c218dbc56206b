import bz2
import gzip
import pickle
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import load_facebook_vectors, save_facebook_model
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tfblm import InputError
from tfblm.encoders.word_vectors import listed_words, load_vectors, vectors_checksum
from tfblm.gender.languages import load_languages

CASES = Path(__file__).with_name("cases")
# A word; the rows of a file; and which of them it takes, from 1.
LOOK_UPS = [
    ("bil", ["bil\u00a0", "\u2009bil", "b\u00adil", "\u200bbil", "bil\u200e", "Bil", "bil"], 7),
    ("idé", ["ide\u0301", "idé"], 2),
    ("d'or", ["d’or", "d'or"], 2),
    ("Haus", ["HAUS\u00a0", "haus"], 2),
    ("GmbH", ["Gmbh", "gmbh", "GmbH"], 3),
    ("كِتَاب", ["كُتَّاب", "كتاب"], 2),
    ("قَلَم", ["قلم", "قَلَم"], 2),
    ("بيت", ["بَيْت"], 1),
    ("ٱِسْم", ["اسم"], 1),
    ("أَمَل", ["امل", "أمل"], 2),
    ("סֵ֫פֶר", ["סַפָּר", "ספר"], 2),
    ("ܡܲܠܟܵܐ", ["ܡܠܟܐ"], 1),
    ("соба́ка", ["Собака"], 1),
    ("کتاب\u200cخانه", ["کتابخانه"], 1),
    ("نامه\u200cای", ["نامهای", "نامه\u200cای"], 2),
    *[(word, [row], 0) for word, row in [("काम", "कम"), ("côte", "cote"), ("мой", "мои")]],
    *[(word, [row], 0) for word, row in [("น้ำ", "นำ"), ("νόμος", "νομος"), ("ѓон", "гон")]],
]


def load(content, *words):
    Path("a.vec").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_vectors("a.vec", words)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    words=st.lists(st.text("abå7-", min_size=1, max_size=4), min_size=1, unique=True),
    width=st.integers(8, 12),
    form=st.sampled_from([{}, {"binary": True}, {"write_header": False}]),
    name=st.sampled_from(["a.vec", "a.bin", "a.txt.gz"]),
)
def test_whatever_gensim_writes_is_read_back(words, width, form, name):
    saved = KeyedVectors(width)
    saved.add_vectors(words, np.random.default_rng(width).normal(size=(len(words), width)))
    saved.save_word2vec_format(name, **form)
    loaded = load_vectors(name, ["missing", *words[::-1]])
    assert loaded.found.tolist() == [False] + [True] * len(words)
    np.testing.assert_array_equal(loaded.vectors[1:], saved[words[::-1]])


def test_a_binary_file_longer_than_a_block():
    saved = KeyedVectors(300)
    words = [f"w{i}" for i in range(2000)]
    saved.add_vectors(words, np.random.default_rng(0).normal(size=(2000, 300)))
    saved.save_word2vec_format("a.bin", binary=True)
    np.testing.assert_array_equal(load_vectors("a.bin", words).vectors, saved.vectors)


def test_the_first_exact_spelling_wins_then_the_first_in_another_case():
    text = "Björn 1 1\nbjörn 2 2\nbjörn 3 3\nHAUS 4 4\nHaus 5 5\nnoll 0 0\n"
    loaded = load(text, "björn", "haus", "Haus", "noll")
    assert loaded.vectors[:, 0].tolist() == [2, 4, 5, 0]
    assert loaded.found.tolist() == [True, True, True, False]


@pytest.mark.parametrize(("word", "rows", "taken"), LOOK_UPS)
def test_a_word_takes_the_closest_row_in_a_file_or_in_memory(word, rows, taken):
    mapping = {row: [number] * 2 for number, row in enumerate(rows, 1)}
    binary = b"".join(f"\n{w} ".encode() + np.float32(v).tobytes() for w, v in mapping.items())
    for loaded in (
        load("".join(f"{row} {x} {y}\n" for row, (x, y) in mapping.items()), word),
        load(b"%d 2" % len(rows) + binary, word),
        load_vectors(mapping, [word]),
    ):
        assert loaded.vectors[0, 0] == taken


def test_an_exported_graph_takes_the_same_rows():
    from tfblm.backend import tensorflow as tf
    from tfblm.serving.archive import Archive
    from tfblm.serving.gender_graph import _word_vectors
    from tfblm.serving.vocabulary import Vocabulary, _chosen

    mapping = {row: [number] for _, rows, _ in LOOK_UPS for number, row in enumerate(rows, 1)}
    words, _, taken = zip(*LOOK_UPS, strict=True)
    # With a limit of 0, only the rows that the nouns may take are kept.
    kept = _chosen(listed_words(mapping, as_written=True), 0, words)
    rows = {word: row for row, word in enumerate(kept)}
    look_up = _word_vectors(Archive(), Vocabulary(rows, load_vectors(mapping, kept).vectors))
    assert tuple(look_up(tf.constant(words)).numpy()[:, 0]) == taken


@pytest.mark.parametrize(
    ("nouns", "vectors", "count"),
    [
        ("vocalised-lemmas.conllu", "vocalised-lemmas.vec", 28),
        ("inner-capitals.tsv", "inner-capitals.vec", 32),
        ("sv-nouns.tsv", "lookalike-row-first.vec", 24),
        ("sv-nouns.tsv", "label-word-in-bin.bin", 24),
        ("sv-nouns.tsv", "old-fasttext-bin.bin", 24),
    ],
)
def test_every_noun_gets_the_row_that_gives_its_gender_away(nouns, vectors, count):
    found = load_languages({"x": CASES / nouns}, {"x": CASES / vectors}, {})["x"]
    assert len(found.nouns) == count
    alike = found.vectors @ found.vectors[0] > 0
    assert alike.tolist() == [gender == found.nouns.genders[0] for gender in found.nouns.genders]


def test_the_older_fasttext_format_gives_what_gensim_gives():
    file, words = CASES / "old-fasttext-bin.bin", ["båt", "hus", "båthus"]
    expected = load_facebook_vectors(str(file))[words]
    np.testing.assert_allclose(load_vectors(file, words).vectors, expected, atol=1e-6)
    with pytest.raises(InputError, match="ends too soon"):
        load(file.read_bytes()[:900], "hus")


def test_a_fasttext_model_is_asked_for_its_own_spelling_of_a_word():
    text = [["bil\u00a0", "bil\u00a0", "bil", "GmbH", "كتاب"]]
    model = FastText(text, vector_size=4, min_count=1, bucket=50, workers=1)
    save_facebook_model(model, "a.bin")
    for source in ("a.bin", model.wv):
        loaded = load_vectors(source, ["bil", "Gmbh", "كِتَاب", "قَلَم"])
        np.testing.assert_allclose(
            loaded.vectors, model.wv[["bil", "GmbH", "كتاب", "قلم"]], atol=1e-7
        )


def test_words_with_odd_spaces_load_whole():
    text = "5 2\n\u00a0 9 9\na\u00a0b 1 2\na\u2009c 3 4\na priori 7 7\na 5 6\n"
    assert load(text, "a\u00a0b", "a\u2009c", "a").vectors.tolist() == [[1, 2], [3, 4], [5, 6]]


def test_a_few_words_cut_inside_a_character_are_passed_over():
    text = "".join(f"å{i} 1 2\n" for i in range(200)).encode() + b"s\xc3 3 4\n"
    assert load(text, "å7").vectors.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("3 2\nhus 1 2\nbil 3 4\n", "says 3 words, but the file holds 2"),
        ("1 2\nhus 1 2\nbil 3 4\n", "says 1 words, but the file holds 2"),
        (b"2 2\nhus " + bytes(8) + b"\nbil " + bytes(5), "says 2 words, but the file holds 1"),
        ("1 3\nhus 1 2\n", "line 2: 2 numbers, where the file's vectors have 3"),
        ("hus 1 2\nbil 3", "line 2: 1 numbers"),
        ("1 2\nhus 0.1, 0.2\n", "line 2: expected a word and 2 numbers"),
        ("hus 1 nan\n", "'hus' holds NaN"),
        (b"a 1 2\n" * 200 + "öga 1 2".encode("cp1252"), "line 201: 1 of 201 words are not UTF-8"),
        (pickle.dumps({"hus": [1, 2]}), "not word vectors"),
        ("", "not word vectors"),
    ],
)
def test_damage_is_named(content, message):
    with pytest.raises(InputError, match=message):
        load(content, "hus")


def keyed(mapping):
    vectors = KeyedVectors(2)
    vectors.add_vectors(list(mapping), list(mapping.values()))
    return vectors


@given(st.lists(st.text("aAåÅ\u030a’'", min_size=1, max_size=2), min_size=1, unique=True))
def test_vectors_in_memory_are_looked_up_as_in_their_file(words):
    mapping = {word: [row, 2 * row] for row, word in enumerate(words)}
    asked = ["missing", *words, *map(str.swapcase, words)]
    expected = load("".join(f"{word} {x} {y}\n" for word, (x, y) in mapping.items()), *asked)
    for source in (mapping, keyed(mapping)):
        loaded = load_vectors(source, asked)
        np.testing.assert_array_equal(loaded.vectors, expected.vectors, strict=True)
        np.testing.assert_array_equal(loaded.found, expected.found)
        assert list(listed_words(source)) == list(listed_words("a.vec"))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({}, "<mapping>: holds no vectors"),
        ({"bil": [1, 2], "hus": [1]}, "<mapping>: the vector of 'hus' is not 2 numbers"),
        ({"hus": "one two"}, "'hus' is not 1 to 16384 numbers"),
        ({"hus": [[1, 2]]}, "'hus' is not 1 to"),
        ({"hus": 1.0}, "'hus' is not 1 to"),
        ({"hus": [1e99, 2]}, "'hus' holds NaN or infinity"),
        (keyed({"hus": [np.nan, 2]}), "<KeyedVectors>: the vector of 'hus' holds NaN"),
        (np.eye(2), "a mapping from word to vector or gensim's KeyedVectors, not ndarray"),
    ],
)
def test_bad_vectors_in_memory_are_named(source, message):
    with pytest.raises(InputError, match=message):
        load_vectors(source, ["hus"])


def test_the_checksum_of_vectors_follows_their_words_and_numbers_alone():
    mapping = {"hus": [1, 2], "bil": np.array([0.1, 4])}
    assert vectors_checksum(mapping) == vectors_checksum(keyed(mapping))
    others = [mapping | {"hus": [1, 3]}, {"hem": [1, 2], "bil": [0.1, 4]}, {"hus": [1, 2]}]
    assert len(set(map(vectors_checksum, [mapping, *others]))) == 4


def test_a_fasttext_model_in_memory_covers_unseen_words_as_its_file_does(fasttext):
    words, model = ["huset", "Huset", "husen"], load_facebook_vectors(str(fasttext))
    expected = load_vectors(fasttext, words).vectors
    np.testing.assert_allclose(load_vectors(model, words).vectors, expected, atol=1e-7)
    before = vectors_checksum(model)
    model.vectors_ngrams[0] += 1
    assert vectors_checksum(model) != before


@pytest.fixture
def fasttext():
    model = FastText([["huset", "är", "rött"]], vector_size=6, min_count=1, bucket=500, workers=1)
    save_facebook_model(model, "model.bin")
    return Path("model.bin")


@pytest.mark.parametrize("pack", [None, gzip, bz2])
def test_fasttext_covers_unseen_words_as_gensim_does(fasttext, pack):
    words = ["huset", "är", "husen"]
    expected = load_facebook_vectors(str(fasttext))[words]
    if pack:
        packed = Path("model.bin.gz" if pack is gzip else "model.bin.bz2")
        packed.write_bytes(pack.compress(fasttext.read_bytes()))
        fasttext = packed
    np.testing.assert_allclose(load_vectors(fasttext, words).vectors, expected, atol=1e-7)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(place=st.integers(4, 180), byte=st.sampled_from(b"\x00\x01\x7f\xff"))
def test_a_damaged_fasttext_model_gives_vectors_or_an_input_error(fasttext, place, byte):
    data = bytearray(fasttext.read_bytes())
    data[place] = byte
    with suppress(InputError):
        assert load(bytes(data), "huset").vectors.shape == (1, 6)


def test_a_fasttext_model_of_zeros_is_refused(fasttext):
    with pytest.raises(InputError, match="its header doesn't fit"):
        load(fasttext.read_bytes()[:4] + bytes(200), "huset")


@pytest.mark.parametrize("length", [30, 95, 2000])
def test_a_cut_fasttext_model_is_refused(fasttext, length):
    with pytest.raises(InputError, match="not a whole"):
        load(fasttext.read_bytes()[:length], "huset")
