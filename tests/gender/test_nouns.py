import gzip
import shutil
import unicodedata
from pathlib import Path

import conllu
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfblm import InputError, read_nouns
from tfblm.gender.task import without_rare_genders
from tfblm.words.treebank import read_sentences

CASES = Path(__file__).with_name("cases")


def row(number, form, lemma="_", tag="_", features="_", misc="_"):
    return f"{number}\t{form}\t{lemma}\t{tag}\t_\t{features}\t0\tdep\t_\t{misc}\n"


def treebank(*nouns, name="a.conllu"):
    sentences = [
        row(1, lemma, lemma, "NOUN", f"Gender={gender}" if gender else "_")
        for lemma, gender in nouns
    ]
    Path(name).write_text("\n".join(sentences))
    return name


def read_occurrences(path):
    return [word for one in read_sentences(path) for word in one.words if word.upos == "NOUN"]


def genders(*arguments):
    nouns = read_nouns(*arguments)
    return dict(zip(nouns.lemmas, nouns.genders, strict=True))


def test_every_lemma_is_kept_or_dropped_for_a_reason(cli):
    file = treebank(
        *[("Web_site", "Com"), ("website", "Com"), ("huis", "Neut"), ("huis", "")],
        *[("bal", "Com"), ("Bal", "Neut"), ("soort", "Com,Neut"), ("soort", "Com")],
        *[("mensen", ""), ("_", "Com")],
    )
    assert genders(file) == {"huis": "Neut", "website": "Com"}
    assert cli("gender", "nouns", file, "--json").json == {
        "nouns": 2,
        "classes": {"Com": 1, "Neut": 1},
        "dropped": {"no lemma": 1, "conflicting genders": 1, "no gender": 1, "several genders": 1},
    }


def test_nouns_become_a_frame_and_print_as_their_summary(cli):
    file = treebank(("hus", "Neut"), ("hus", "Neut"), ("bil", "Com"), ("folk", ""))
    nouns = read_nouns(file)
    assert nouns.to_frame().to_dict("list") == {
        "lemma": ["bil", "hus"],
        "gender": ["Com", "Neut"],
        "occurrences": [1, 2],
    }
    assert nouns.summary().to_frame().values.tolist() == [["Com", 1, 0.5], ["Neut", 1, 0.5]]
    assert str(nouns) == str(nouns.summary())
    assert str(nouns).split() == cli("gender", "nouns", file).out.split()


def test_mapping_comes_before_conflicts():
    file = treebank(("bok", "Fem"), ("bok", "Masc"), ("sol", "Fem,Masc"), ("hus", "Neut"))
    assert genders(file) == {"hus": "Neut"}
    mapped = genders(file, {"masculine": "common", "Fem": "Com"})
    assert mapped == {"bok": "Com", "hus": "Neut", "sol": "Com"}


def test_ranges_and_empty_nodes_are_no_nouns_and_keep_offsets_right():
    Path("a.conllu").write_text(
        "# text = Vu au lit, l’été\n"
        + row(1, "Vu")
        + row("2-3", "au", "au", "NOUN", "Gender=Fem")
        + row(2, "à")
        + row(3, "le")
        + row(4, "lit", "lit", "NOUN", "Gender=Masc", "SpaceAfter=No")
        + row(4.1, "table", "table", "NOUN", "Gender=Fem")
        + row(5, ",")
        + row(6, "l’", misc="SpaceAfter=No")
        + row(7, "e\u0301té", "été", "NOUN", "Gender=Masc")
        + "\n"
        + row("1-2", "mihome")
        + row(1, "mi")
        + row(2, "home", "home", "NOUN", "Gender=Masc")
    )
    words = [occurrence.word() for occurrence in read_occurrences(Path("a.conllu"))]
    assert [(w.text, w.text[w.start : w.end], w.position) for w in words] == [
        ("Vu au lit, l'été", "lit", 3),
        ("Vu au lit, l'été", "été", 6),
        ("mihome", "home", 1),
    ]
    assert words[0].tokens == ("Vu", "à", "le", "lit", ",", "l'", "été")


@given(st.lists(st.tuples(st.text("abå \u00a0’\u0301", min_size=1), st.booleans()), min_size=1))
def test_a_words_span_is_its_token(forms):
    rows = (
        row(i, form, misc="SpaceAfter=No" if tight else "_")
        for i, (form, tight) in enumerate(forms, 1)
    )
    Path("a.conllu").write_text("".join(rows))
    (sentence,) = read_sentences(Path("a.conllu"))
    for position in range(len(forms)):
        word = sentence.words[position].word()
        assert word.text[word.start : word.end] == word.tokens[position] != ""


def test_folders_compression_and_tables_read_alike():
    expected = {"nan": "Com", "null": "Neut", "öga": "Neut"}
    Path("ud").mkdir()
    text = Path(treebank(*expected.items())).read_text().replace("\n", "\r\n")
    Path("ud/a.conllu.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    Path("ud/README.md").write_text("not a treebank")
    table = "My nouns\n\nGender; Lemma\nＣＯＭ;nan\nneuter;null\n n. ;Öga\nNA;gäst\n"
    Path("a.csv").write_text(unicodedata.normalize("NFD", table), encoding="utf-16")
    assert genders("ud") == genders("a.csv") == genders(["ud", "a.csv"]) == expected


def test_capitals_are_kept_where_the_language_has_them():
    german = treebank(("Haus", "Neut"), ("Essen", "Neut"), ("km", "Masc"))
    assert read_nouns(german).spellings == ["Essen", "Haus", "Km"]
    swedish = treebank(("hus", "Neut"), ("Björn", "Com"), ("mat", "Com"))
    assert read_nouns(swedish).spellings == ["björn", "hus", "mat"]


def test_capitals_inside_a_lemma_are_kept_unless_all_is_typed_in_capitals():
    nouns = [("GmbH", "Fem"), ("GmbH", "Fem"), ("GMBH", "Fem"), ("iPad", "Neut")]
    german = treebank(*nouns, ("Haus", "Neut"), ("Haus", "Neut"), ("HAUS", "Neut"))
    assert read_nouns(german).spellings == ["GmbH", "Haus", "iPad"]
    assert read_nouns(treebank(("TV", "Com"), ("hus", "Neut"))).spellings == ["hus", "TV"]
    assert read_nouns(treebank(("BIL", "Com"), ("HUS", "Neut"))).spellings == ["bil", "hus"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("text-withheld", "has no text; its 24 nouns"),
        ("underscore-lemmas", "24 nouns have no lemma"),
    ],
)
def test_a_treebank_without_text_or_lemmas_is_named_so(name, message):
    with pytest.raises(InputError, match=message):
        read_nouns(CASES / f"{name}.conllu")


def test_each_noun_without_a_lemma_is_counted():
    nouns = read_nouns(CASES / "underscore-lemmas-some.conllu")
    assert (len(nouns), nouns.dropped) == (12, {"no lemma": 12})
    partly = read_nouns([CASES / "text-withheld.conllu", CASES / "sv-nouns.tsv"])
    assert (len(partly), partly.dropped) == (24, {"no lemma": 24})


def test_a_withheld_form_gives_its_lemma_no_sentence():
    Path("a.conllu").write_text(row(1, "_", "hus", "NOUN", "Gender=Neut"))
    assert read_nouns("a.conllu").occurrences == ([],)


def test_a_noun_has_the_class_of_its_singular():
    assert read_nouns(CASES / "noun-class.conllu").classes == {"Bantu3": 12, "Bantu7": 12}
    words = [
        *[("mti", "mti", "3"), ("miti", "mti", "4"), ("vitabu", "kitabu", "8")],
        *[("ndege", "ndege", "9|Number=Sing"), ("ndege", "ndege", "10|Number=Plur")],
        ("maji", "maji", "6|Number=Plur"),
    ]
    rows = (row(1, form, lemma, "NOUN", f"NounClass=Bantu{n}") for form, lemma, n in words)
    Path("a.conllu").write_text("\n".join(rows))
    assert genders("a.conllu") == {"maji": "Bantu6", "mti": "Bantu3", "ndege": "Bantu9"}


@pytest.mark.parametrize("name", ["not-to-release-copies", "not-to-release-draft"])
def test_what_is_not_to_release_is_no_part_of_a_treebank(name):
    shutil.copytree(CASES / name, "downloads/UD_Toy-r2.16")
    Path("downloads/UD_Toy-r2.16/not-to-release/notes.tsv").write_text("a\tb\tc\n")
    Path("downloads/UD_Toy-r2.16/sources.tsv").write_text("sent_id\tauthor\n1\tunknown\n")
    for folder in (CASES / name, "downloads"):
        nouns = read_nouns(folder)
        assert (len(nouns), nouns.dropped, len(nouns.files)) == (24, {}, 1)


def test_a_noun_between_a_preposition_and_a_suffix_has_its_own_span():
    word = read_nouns(CASES / "hebrew-suffix-span.conllu").occurrences[0][0].word()
    assert (word.start, word.end) == (7, 10)


def test_a_stray_gender_is_counted_but_not_probed():
    nouns = read_nouns(treebank(*((f"n{i}", "Masc") for i in range(5)), ("x", "Com")))
    assert nouns.classes == {"Com": 1, "Masc": 5}
    assert without_rare_genders(nouns).summary().dropped == {"rare gender": 1}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.conllu", row(1, "a") + "2 b b NOUN\n", "line 2: CoNLL-U has 10"),
        ("a.conllu", row("x", "a"), "line 1: 'x' is not a word number"),
        ("a.conllu", row(1, "a", "a", "NOUN"), "no noun with one gender in a.conllu; no gender: 1"),
        ("a.conllu", row(0, "a"), "line 1: '0' is not a word number"),
        ("a.conllu", "", "no noun"),
        ("a.csv", "ord,genus\nhus,Neut\n", "names the columns lemma and gender"),
    ],
)
def test_bad_files_are_named(name, text, message):
    Path(name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_nouns(name)


@pytest.mark.parametrize(("language", "count"), [("sv", 5647), ("da", 2108), ("nl", 3744)])
def test_real_counts(real_data, language, count):
    assert len(read_nouns(real_data / "gender/ud" / language)) == count


def test_real_sentences_match_the_conllu_package(real_data):
    file = real_data / "gender/ud/fr/fr_sequoia-ud-dev.conllu.gz"
    expected = [
        (token["lemma"], " ".join(sentence.metadata["text"].split()))
        for sentence in conllu.parse(gzip.decompress(file.read_bytes()).decode())
        for token in sentence.filter(upos="NOUN")
    ]
    assert [(found.lemma, found.word().text) for found in read_occurrences(file)] == expected
