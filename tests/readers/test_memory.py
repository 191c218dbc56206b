"""A table in memory gives what its file gives, and data is hashed as it is read."""

import json
import os
import subprocess
import sys
import typing
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st

import tfblm
from tests.readers.cases import COLUMNS, as_csv
from tests.samples import HEADER, problem_rows, write_problems
from tfblm import InputError, read_nouns
from tfblm.blm import readers
from tfblm.blm.generator.lexicon import shipped_lexicons
from tfblm.blm.readers import read_problems
from tfblm.evaluation.runs import RunRecord
from tfblm.gender.alignment import read_dictionary
from tfblm.gender.languages import load_languages
from tfblm.io.files import sha256
from tfblm.io.sources import as_readable, as_sources, source_name
from tfblm.serving.vocabulary import read_vocabulary

ROW = dict(zip(COLUMNS, ["a", "b", "c", True, False], strict=True))


def contents(problems):
    names = {field.name for field in fields(problems)} - {"file", "checksums"}
    return {name: np.asarray(getattr(problems, name)).tolist() for name in names}


def in_memory(text, **options):
    """Write a.csv, and give it in each form that pandas makes of it."""
    Path("a.csv").write_text(text, encoding="utf-8")
    frame = pd.read_csv("a.csv", **options)
    records = frame.to_dict("records")
    return [
        frame,
        frame.convert_dtypes().set_axis(["x"] * len(frame)),
        frame.astype(object).where(frame.notna(), None),
        records,
        [records[0], *({k: v for k, v in row.items() if pd.notna(v)} for row in records[1:])],
    ]


SENTENCE = st.text('ab é’,;"=', max_size=5).map(lambda text: f"s{text}.") | st.integers(2, 99)


@st.composite
def problem_tables(draw):
    """Problems of two or three candidates, so that the last columns have empty cells."""
    true, false = draw(st.sampled_from([(True, False), ("TRUE", "FALSE"), (1, 0), ("vrai", "")]))
    spell = draw(st.sampled_from([str, str.upper, lambda name: name.replace("_", " ")]))
    numbered = [f"Answer_{role}{i}" for role in ("", "value_", "label_") for i in (1, 2, 3)]
    rows = [["", *map(spell, ["Sent_1", *numbered, "family", "split"])]]
    for number in range(draw(st.integers(1, 5))):
        offered = draw(st.lists(SENTENCE, min_size=2, max_size=3, unique_by=without_spaces))
        right, gap = draw(st.integers(0, len(offered) - 1)), [""] * (3 - len(offered))
        values = [true if i == right else false for i in range(len(offered))]
        labels = [draw(st.sampled_from(["AE", "", 7])) for _ in offered]
        last = [draw(st.integers(0, 2)), draw(st.sampled_from(["train", "Test"]))]
        rows.append([number, draw(SENTENCE), *offered, *gap, *values, *gap, *labels, *gap, *last])
        rows += draw(st.sampled_from([[], [], [[""] * len(rows[0])], [rows[0]]]))
    return rows


def without_spaces(sentence):
    return str(sentence).replace(" ", "")


@given(problem_tables())
def test_problems_in_memory_equal_their_file(rows):
    for table in in_memory(as_csv(rows)):
        assert contents(read_problems(table)) == contents(read_problems("a.csv"))


WORD = st.text("abÅé_’", min_size=1, max_size=3).map("w{}".format) | st.integers(0, 9)


@given(
    st.lists(st.tuples(WORD, st.sampled_from(["m", "Neut", "f,m", "NA", "", 1]))),
    st.sampled_from([[["Lemma", "GENDER"]], [["My nouns", ""], ["noun", "gender"]]]),
)
def test_nouns_in_memory_equal_their_file(rows, head):
    for table in in_memory(as_csv([*head, ["hus", "n"], *rows])):
        found, expected = read_nouns(table), read_nouns("a.csv")
        assert (found.spellings, found.genders) == (expected.spellings, expected.genders)
        assert found.dropped == expected.dropped


@pytest.mark.parametrize("header", [0, None])
@pytest.mark.parametrize("separator", [",", " "])
def test_pairs_without_a_header_lose_no_row(header, separator):
    pairs = [("n", "n"), ("bil", "u"), ("öga", "n")]
    for table in [*in_memory(as_csv(pairs, delimiter=separator), header=header), dict(pairs)]:
        assert read_dictionary(as_readable(table)) == pairs
        assert read_nouns(table).lemmas == ("bil", "n", "öga")
    assert read_dictionary(as_readable(pairs)) == pairs


def test_columns_may_be_integers():
    write_problems(Path("a.csv"), header=range(len(HEADER)))
    found = read_problems(pd.DataFrame(problem_rows()))
    assert contents(found) == contents(read_problems("a.csv"))
    assert set(found.file) == {Path("<DataFrame>")}


def test_genbench_records():
    records = [
        {"input": "a </s> b </s>", "target_options": ["1", "c", "d"], "target": 1},
        {"input": "c </s> d", "target_options": ["a", "b"], "target": "a"},
    ]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, records)))
    frame = pd.read_json("a.jsonl", lines=True)
    arrays = frame.assign(target_options=frame.target_options.map(np.array))
    for table in (records, frame, arrays.rename(columns=str.upper)):
        assert contents(read_problems(table)) == contents(read_problems("a.jsonl"))
    del records[1]["target"]
    with pytest.raises(InputError, match=r"^<list>, row 1 \(line 2\): at \['target'\]"):
        read_problems(records)


def test_a_lexicon_and_sentence_lists_in_memory():
    file = shipped_lexicons("agreement")["en"]
    tfblm.generate("a.csv", type="I", lexicon=file, problems=20)
    tfblm.generate("b.csv", type="I", lexicon=(lexicon := pd.read_csv(file)), problems=20)
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    tfblm.list_sentences("a.csv", out="a.txt")
    tfblm.list_sentences(pd.read_csv("a.csv"), [ROW], out="b.txt")
    assert Path("b.txt").read_bytes() == Path("a.txt").read_bytes() + b"a\nb\nc\n"
    lexicon.iloc[2, 1:] = None
    with pytest.raises(InputError, match=r"^<DataFrame>, row 2 \(line 4\): .* empty phrase"):
        tfblm.generate("c.csv", type="I", lexicon=lexicon)


@pytest.mark.parametrize(
    ("read", "data", "message"),
    [
        (read_problems, [ROW, ROW | {"Sent_1": pd.NA}], r"<list>, row 1 \(line 3\): context"),
        (read_problems, [ROW | {"Sent_1": ["a", "b"]}], "<list>, row 0 .* several values"),
        (read_problems, [ROW | {"sent 1": "a"}], "<list>: the column Sent_1 is repeated"),
        (read_problems, [ROW | {"Answer_2.1": "a"}], "<list>: the column Answer_2 is repeated"),
        (read_problems, [ROW, "a.csv"], "<list>: row 1 is not a dict"),
        (read_problems, pd.DataFrame(columns=COLUMNS), "<DataFrame>: no problems"),
        (read_problems, [], "<list>: no header found"),
        (read_problems, None, "expected a path, a DataFrame or a list of dicts, not NoneType"),
        (read_nouns, [], "no nouns given"),
        (read_nouns, [[{"lemma": "a", "gender": "m"}], [ROW]], "<list 2>: no header found"),
    ],
)
def test_errors_name_the_source_and_the_row(read, data, message):
    with pytest.raises(InputError, match=f"^{message}"):
        read(data)


def test_one_source_is_told_from_several():
    frame = pd.DataFrame([ROW])
    ones = ["./a.csv", Path("a"), frame, [ROW, ROW], {"hus": [1]}, KeyedVectors(2)]
    names = ["./a.csv", "a", "<DataFrame>", "<list>", "<mapping>", "<KeyedVectors>"]
    assert [list(map(source_name, as_sources(one))) for one in ones] == [[name] for name in names]
    assert list(map(source_name, as_sources(iter(ones[:4])))) == names[:4]
    assert as_sources([]) == []


@pytest.mark.parametrize(
    ("name", "wrong", "right"),
    [
        ("generate", "lexikon", "lexicon"),
        ("list_sentences", "overwite", "overwrite"),
        ("fetch_source", "catalog", "catalogue"),
        ("predict", "encodr", "encoder"),
        ("read_nouns", "gendermap", "gender_map"),
    ],
)
def test_a_misspelt_keyword_is_put_right(name, wrong, right):
    with pytest.raises(InputError, match=f"did you mean '{right}'"):
        getattr(tfblm, name)("a.csv", **{wrong: None})


def test_written_files_print_as_their_commands_do(cli):
    generated = tfblm.generate("a.csv", problems=20)
    assert cli("generate", "--out=a.csv", "--problems=20", "--overwrite").out == f"{generated}\n"
    assert generated.to_frame()[["path", "problems"]].values.tolist() == [["a.csv", 20]]
    listed = tfblm.list_sentences([ROW], out="a.txt")
    assert str(listed) == "Wrote 3 sentences, a line each, to a.txt."
    assert listed.to_frame().to_dict("records") == [{"path": "a.txt", "sentences": 3}]


def test_public_annotations_can_be_evaluated():
    for function in (read_nouns, read_problems, load_languages, tfblm.generate, tfblm.predict):
        assert "DataFrameLike" in str(typing.get_type_hints(function))


def test_checksums_are_the_same_in_any_process_and_need_no_heavy_import():
    program = f"""
import sys, tfblm.io.sources
assert not {{"numpy", "pandas", "chardet"}} & set(sys.modules)
from tfblm.blm.readers import read_problems
print(read_problems([{ROW} | {{"tags": set("abcdef")}}]).checksums["<list>"])
assert "pandas" not in sys.modules
"""
    settings = {"PYTHONHASHSEED": "1", "PYTHONPATH": str(Path(tfblm.__file__).parents[1])}
    printed = subprocess.check_output([sys.executable, "-c", program], env=os.environ | settings)
    row = ROW | {"tags": set("abcdef")}
    assert read_problems([row]).checksums == {"<list>": printed.decode().strip()}
    assert read_problems([row | {"Sent_1": "z"}]).checksums != read_problems([row]).checksums


def test_files_are_hashed_as_they_were_read():
    files = [write_problems(Path("set", name), problem_rows(2)) for name in ("a.csv", "b.csv")]
    expected = [(str(file), sha256(file)) for file in files]
    problems = read_problems("set")
    Path("set").rename("moved")
    assert list(problems.take(np.arange(3)).checksums.items()) == expected


@pytest.mark.parametrize("change", [lambda file: write_problems(file, problem_rows(1)), os.remove])
def test_a_file_that_changes_while_it_is_read_is_refused(problems_file, monkeypatch, change):
    def read_rows(file, marked, real=readers.read_rows):
        yield from real(file, marked)
        change(file)

    monkeypatch.setattr(readers, "read_rows", read_rows)
    with pytest.raises(InputError, match=r"problems\.csv: (changed while|can't be read)"):
        read_problems(problems_file)


NOUNS = [{"lemma": f"n{i}", "gender": "mf"[i % 2]} for i in range(20)]
WORDS = [*(noun["lemma"] for noun in NOUNS), *"abcde"]
VECTORS = dict(zip(WORDS, np.random.default_rng(0).normal(size=(25, 3)), strict=True))


def test_nouns_that_are_read_pass_through():
    pd.DataFrame(NOUNS).to_csv("a.csv")
    nouns = read_nouns([NOUNS[:5], "a.csv", pd.DataFrame(NOUNS), "a.csv"])
    assert list(nouns.checksums) == ["<list 1>", "a.csv", "<DataFrame 2>"]
    assert nouns.files == tuple(map(Path, nouns.checksums))
    assert nouns.checksums["a.csv"] == sha256(Path("a.csv"))
    assert read_nouns(nouns) is nouns
    with pytest.raises(InputError, match="read already"):
        read_nouns(nouns, {"m": "f"})


def test_languages_in_memory_equal_their_files_and_keep_their_checksums_apart():
    turned, pairs = {w: v[::-1] for w, v in VECTORS.items()}, [(w, w) for w in "abcde"]
    pd.DataFrame(NOUNS).to_csv("nouns.csv")
    Path("d.txt").write_text(as_csv(pairs))
    for name, vectors in (("a.vec", VECTORS), ("b.vec", turned)):
        Path(name).write_text(as_csv([[w, *v.tolist()] for w, v in vectors.items()], delimiter=" "))
    files = load_languages(
        dict.fromkeys("ab", "nouns.csv"), {"a": "./a.vec", "b": "b.vec"}, {("a", "b"): "d.txt"}
    )
    memory = load_languages(
        {"a": NOUNS, "b": read_nouns(NOUNS)}, {"a": VECTORS, "b": turned}, {("a", "b"): pairs}
    )
    for name in "ab":
        np.testing.assert_array_equal(memory[name].vectors, files[name].vectors)
    assert (files["a"].vectors_name, memory["a"].vectors_name) == ("a.vec", "<mapping a>")
    hashes = [(name, sha256(Path(name))) for name in ("nouns.csv", "b.vec", "d.txt")]
    assert list(files["b"].checksums.items()) == hashes
    assert list(memory["a"].checksums) == ["<list a>", "<mapping a>"]
    assert list(memory["b"].checksums) == ["<list b>", "<mapping b>", "<list a:b>"]


@pytest.mark.parametrize("names", ["a", "ab"])
def test_an_export_needs_vectors_from_memory_again(names):
    language = load_languages(dict.fromkeys(names, NOUNS), dict.fromkeys(names, VECTORS), {})["a"]
    Path("predictions.csv").write_text("lemma\nn7\n")
    for recorded in (source_name(VECTORS), language.vectors_name):
        settings = {"vectors": {"a": recorded}}
        record = RunRecord(
            format=1,
            study="gender-transfer",
            settings=settings,
            data=language.checksums,
            versions={},
            result=None,
        )
        vocabulary = read_vocabulary(Path(), record, "a", VECTORS, 2)
        assert list(vocabulary.rows) == ["n0", "n1", "n7"]
        np.testing.assert_allclose(vocabulary.vectors[2], VECTORS["n7"], rtol=1e-6)
        for moved, fault in ((None, "were in memory"), (VECTORS | {"e": [1, 2, 3]}, "differs")):
            with pytest.raises(InputError, match=f"{fault}.*vectors=.*text=False"):
                read_vocabulary(Path(), record, "a", moved, 2)
