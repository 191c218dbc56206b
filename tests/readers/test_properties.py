"""Whatever is written is read back, and no bytes raise anything but `InputError`."""

import csv
import io
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.readers.cases import CASES, COLUMNS, as_csv, as_xlsx
from tfblm import InputError
from tfblm.blm.generator.lexicon import SHIPPED
from tfblm.blm.generator.phenomenon import find_phenomenon, read_phenomenon
from tfblm.encoders.precomputed import Precomputed
from tfblm.io.files import read_text
from tfblm.io.tables import read_table, write_table
from tfblm.io.text import normalise
from tfblm.words.treebank import read_sentences

LETTERS = st.characters(codec="utf-8", exclude_categories=["Cc"])
TEXT = st.text(LETTERS | st.sampled_from("=,\";|'\t "))
SENTENCE = (TEXT | st.tuples(TEXT, TEXT).map("\n".join)).filter(normalise)
WORD = st.text(st.characters(categories=["Ll", "Lo"]), min_size=1, max_size=6).map(normalise)
TRIPLE = st.lists(SENTENCE, min_size=3, max_size=3, unique_by=normalise)


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0\r")),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_unicode_is_never_taken_for_another_encoding(text, encoding):
    Path("a.txt").write_bytes(f"a{text}".encode(encoding))
    assert read_text(Path("a.txt")) == f"a{text}"


FRENCH = read_text(SHIPPED / "agreement-fr.csv").splitlines(keepends=True)


@given(st.lists(st.sampled_from(FRENCH), min_size=3, unique=True).map("".join))
def test_french_in_windows_1252_is_read(text):
    Path("a.txt").write_bytes(text.encode("cp1252"))
    assert read_text(Path("a.txt")) == text


@given(
    st.lists(st.lists(TEXT.map(lambda text: f"a{text}"), min_size=2, max_size=2), max_size=4),
    st.sampled_from(",\t;|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_table_is_split_as_the_csv_module_joined_it(rows, separator, quoting):
    text = as_csv([["x", "y"], *rows], delimiter=separator, quoting=quoting)
    Path("a.csv").write_text(text, "utf-8")
    read = read_table(Path("a.csv"), ["x", "y"].__eq__, "").rows
    assert list(read) == [(n, [cell.strip() for cell in row]) for n, row in enumerate(rows, 2)]


@given(TRIPLE)
def test_problems_survive_a_table_and_json(texts):
    expected = [(list(map(normalise, texts)), 1)]
    write_table(Path("a.csv"), COLUMNS, [[*texts, False, True]])
    assert CASES["problems"].read(Path("a.csv")) == expected
    line = {"input": texts[0], "target": 1, "target_options": texts[1:]}
    if "1" not in expected[0][0] and "</s>" not in texts[0]:
        assert CASES["JSON lines"].result(json.dumps(line, ensure_ascii=False)) == expected


@given(st.dictionaries(WORD, st.sampled_from(["Masc", "Neut"]), min_size=1))
def test_words_survive_each_of_their_forms(genders):
    rows = list(genders.items())
    treebank = "".join(f"1\t{w}\t{w}\tNOUN\t_\tGender={g}\t0\troot\t_\t_\n\n" for w, g in rows)
    assert CASES["CoNLL-U"].result(treebank) == genders
    assert CASES["nouns"].result(as_csv([["lemma", "gender"], *rows])) == genders
    assert CASES["lexicon"].result(as_csv([["np-s", "vp-s"], *rows])) == rows
    assert CASES["dictionary"].result(as_csv(rows, delimiter=" ")) == rows
    assert CASES["corpus"].result(" ".join(genders)) == [list(genders)]


@given(st.text(LETTERS))
def test_a_definitions_title_survives(title):
    case = CASES["definition"]
    text = f"title = {json.dumps(title, ensure_ascii=False)}\n" + case.text.partition("\n")[2]
    assert case.result(text)[0] == normalise(title)


def npz():
    np.savez_compressed(data := io.BytesIO(), sentences=["a", "b"], vectors=np.eye(2))
    return data.getvalue()


def with_read(name, read):
    return replace(CASES["corpus"], name=name, read=read)


SEEDS = {name: (case, case.text.encode()) for name, case in CASES.items()} | {
    "xlsx": (replace(CASES["nouns"], name="a.xlsx"), as_xlsx(CASES["nouns"].content)),
    "npz": (with_read("a.npz", Precomputed), npz()),
    "binary vectors": (CASES["vectors"], b"2 2\nnull " + bytes(8) + b"\nnan " + bytes(8)),
    "words in sentences": (
        with_read(
            "a.conllu", lambda path: [w.word() for s in read_sentences(path) for w in s.words]
        ),
        CASES["CoNLL-U"].text.encode(),
    ),
    "dump": (
        with_read("a.xml", CASES["corpus"].read),
        b"<mediawiki><page><ns>0</ns><revision><text>a [[b]]</text></revision></page></mediawiki>",
    ),
    "phenomenon": (
        with_read("a.toml", lambda path: read_phenomenon(path).matrices("balanced")),
        find_phenomenon("spray-load").read_bytes(),
    ),
}
PIECES = st.binary(max_size=4) | st.sampled_from(
    [*(bytes([byte]) for byte in b'"\n\r\t ,;|[]{}0-.=\\'), b"\xff\xfe", b"\\ud800", b"9" * 5000]
)
EDITS = st.lists(st.tuples(st.integers(0, 9999), st.sampled_from([0, 1, 2, 9, 9999]), PIECES))


@pytest.mark.parametrize("reader", SEEDS)
@given(edits=EDITS, noise=st.binary())
def test_damaged_bytes_give_a_result_or_an_input_error(reader, edits, noise):
    case, data = SEEDS[reader]
    for place, removed, piece in edits[:3]:
        place %= len(data) + 1
        data = data[:place] + piece + data[place + removed :]
    for content in (data, noise):
        with suppress(InputError):
            case.result(content)
