from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfblm import InputError
from tfblm.words.features import Features
from tfblm.words.treebank import read_treebank, treebank_files


def row(number, form, features="_", misc="_", lemma="_"):
    return f"{number}\t{form}\t{lemma}\tNOUN\t_\t{features}\t0\troot\t_\t{misc}\n"


def read(*rows):
    Path("a.conllu").write_text("".join(rows), encoding="utf-8")
    return read_treebank("a.conllu")


def test_only_space_after_itself_joins_words():
    marks = ["CorrectSpaceAfter=No", "Typo=Yes|SpaceAfter=No", "_"]
    (sentence,) = read(*(row(n, "w", misc=m) for n, m in enumerate(marks, 1))).sentences
    assert sentence.text == "w ww"


@pytest.mark.parametrize(
    ("token", "parts", "spelled"),
    [
        ("au", ["à", "le"], ["au", "au"]),
        ("Dámelo", ["dá", "me", "lo"], ["Dá", "me", "lo"]),
        ("lolo", ["lo", "lo"], ["lo", "lo"]),
        ("בשלומו", ["ב", "שלום_", "_של_", "_הוא"], ["ב", "שלומ", "של", "בשלומו"]),
    ],
)
def test_a_part_of_a_contraction_has_its_own_letters(token, parts, spelled):
    rows = (row(n, part) for n, part in enumerate(parts, 1))
    words = list(read(row(f"1-{len(parts)}", token), *rows).words)
    assert [word.word().form for word in words] == spelled
    assert words[1].start >= words[0].end or token == "au"


@given(
    st.lists(st.tuples(st.text("abé' ", min_size=1).filter(str.strip), st.booleans()), min_size=1)
)
def test_a_span_spells_its_word(words):
    rows = (row(n, w, misc="SpaceAfter=No" if j else "_") for n, (w, j) in enumerate(words, 1))
    assert [word.word().form for word in read(*rows).words] == [
        " ".join(w.split()) for w, _ in words
    ]


def test_a_treebank_is_the_files_of_one_folder():
    kept = ["ud/UD_A/a_x-ud-dev.conllu", "ud/UD_A/a_x-ud-train-b.conllu", "ud/own/deep/b.conllu"]
    for name in [*kept, "ud/UD_A/old/a_x-ud-dev.conllu", "ud/own/Not-To-Release/c.conllu"]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    assert treebank_files(Path("ud")) == list(map(Path, kept))
    assert len(treebank_files(Path("ud/own/Not-To-Release"))) == 1


def test_features_by_name():
    marks = ["Case=Nom|Number[psor]=Sing", "Case=Acc,Nom|Number[psor]=Plur", "_", "Case=Acc"]
    features = Features(read(*(row(n, f"w{n}", mark) for n, mark in enumerate(marks, 1))))
    found = features.items("noun: case", "last")
    assert (found.name, found.classes) == ("NOUN:Case", {"Acc": 1, "Nom": 1})
    assert found.dropped == {"several values": 1, "no value": 1}
    assert features.items("number[PSOR]", "last").classes == {"Plur": 1, "Sing": 1}
    assert [features.items(n, "last").classes for n in ("POS", "deprel")] == [
        {"NOUN": 4},
        {"root": 4},
    ]
    with pytest.raises(InputError, match=r"it has NOUN:Case, NOUN:Number\[psor\], upos, deprel"):
        features.items("VERB:Case", "last")


def test_a_treebank_without_its_text_is_refused():
    with pytest.raises(InputError, match="no text: all its 2 words"):
        read(row(1, "_"), row(2, "_"))
