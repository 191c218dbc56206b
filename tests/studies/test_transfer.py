import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file
from scipy.stats import ortho_group

from tests.samples import record_of
from tfblm import InputError, ProbeSettings, gender_transfer
from tfblm.gender.alignment import Alignment, procrustes, read_dictionary, unit, without_nouns
from tfblm.gender.languages import load_languages
from tfblm.studies.transfer import TransferOptions, TransferStudy

NOUNS, OTHERS, WIDTH = 300, 60, 12
GENDERS = np.array(["Com", "Com", "Neut"] * 100)
ENGLISH = [f"en{i}" for i in range(NOUNS + OTHERS)]
MEANINGS = np.random.default_rng(0).normal(size=(NOUNS + OTHERS, WIDTH))
MEANINGS[:NOUNS, 0] += np.where(GENDERS == "Neut", 3, -3)


def words(language):
    """The first 30 nouns are spelled alike in all languages."""
    return [f"{language if i >= 30 else 'x'}{i}" for i in range(NOUNS + OTHERS)]


def vectors(language):
    return MEANINGS @ ortho_group.rvs(WIDTH, random_state=ord(language))


def write(name, *columns, separator=" "):
    lines = (separator.join(map(str, row)) + "\n" for row in zip(*columns, strict=False))
    Path(name).write_text("".join(lines))


@pytest.fixture(autouse=True)
def languages():
    """One set of meanings, rotated three ways."""
    for name in "abc":
        write(f"{name}.csv", ["lemma", *words(name)], ["gender", *GENDERS], separator=",")
        write(f"{name}.vec", words(name), *vectors(name).T)
    write("a-b.txt", words("a"), words("b"))
    write("c-b.txt", words("c"), words("b"))
    for name in "abc":
        write(f"{name}-en.txt", words(name), ENGLISH)


def load(dictionaries, names="abc"):
    nouns = {name: f"{name}.csv" for name in names}
    return load_languages(nouns, {name: f"{name}.vec" for name in names}, dictionaries)


def options(names):
    return [part for n in names for part in (f"--nouns={n}={n}.csv", f"--vectors={n}={n}.vec")]


@given(st.integers(0, 999))
def test_procrustes_finds_a_rotation(seed):
    rotation = ortho_group.rvs(WIDTH, random_state=seed)
    found = procrustes(MEANINGS, 5 * MEANINGS @ rotation)
    np.testing.assert_allclose(found.rotation, rotation, atol=1e-5)
    np.testing.assert_allclose(found.shift, 0, atol=1e-5)


def test_dictionaries_chain_either_way_round_and_leave_the_nouns_out():
    # The nouns are mistranslated, so that using any would spoil the rotation.
    write(
        "a-b.txt", [w.upper() for w in words("a")], words("b")[NOUNS - 1 :: -1] + words("b")[NOUNS:]
    )
    loaded = load({("c", "b"): "c-b.txt", ("a", "b"): "a-b.txt"})
    assert [language.dictionary_pairs for language in loaded.values()] == [0, OTHERS, OTHERS]
    for name in "bc":
        np.testing.assert_allclose(loaded[name].vectors, unit(loaded["a"].vectors), atol=1e-4)


def test_dictionaries_meet_in_a_language_without_nouns_or_vectors():
    # Each of b's nouns also translates a word that is no noun in a, and would spoil the rotation.
    write("en-b.txt", ENGLISH + ENGLISH[NOUNS:] * 5, words("b") + words("b")[:NOUNS])
    write("de-en.txt", map(str.upper, words("d")), ENGLISH)
    write("c-de.txt", words("c"), words("d"))
    links = [("en", "b"), ("c", "de"), ("de", "en"), ("a", "en")]
    loaded = load({link: "{}-{}.txt".format(*link) for link in links})
    assert [language.dictionary_pairs for language in loaded.values()] == [0, OTHERS, OTHERS]
    for name in "bc":
        np.testing.assert_allclose(loaded[name].vectors, unit(loaded["a"].vectors), atol=1e-4)
    assert {"a-en.txt", "en-b.txt"} <= loaded["b"].checksums.keys()


def test_the_command_and_a_pipeline_align_through_english(cli):
    through = [f"--dictionary={name}:en={name}-en.txt" for name in "ab"]
    result = cli("gender", "transfer", *options("ab"), *through, "--folds=2", "--json").json
    assert result["languages"]["b"]["dictionary_pairs"] == OTHERS
    assert result["accuracy"]["a"]["b"] > 0.9
    Path("p.toml").write_text(
        'title = "Through English"\n[inputs]\n'
        + "".join(f'{n}n.path = "{n}.csv"\n{n}v.path = "{n}.vec"\n' for n in "ab")
        + "".join(f'{n}d.path = "{n}-en.txt"\n' for n in "ab")
        + '[studies.t]\nkind = "gender-transfer"\nfolds = 2\nnouns = { a = "an", b = "bn" }\n'
        + 'vectors = { a = "av", b = "bv" }\ndictionaries = { "a:en" = "ad", "b:en" = "bd" }\n'
    )
    assert cli("pipeline", "p.toml", "--out=piped").code == 0
    (study,) = (file.parent for file in Path("piped").glob("*/**/run.json"))
    assert record_of(study)["result"]["accuracy"] == result["accuracy"]


def test_lemmas_that_share_a_row_share_a_fold_and_leave_the_dictionary():
    twins = ["كِتَابَة", "كُتَّابٌة"]
    write("twins.csv", ["lemma", *twins], ["gender", "Com", "Neut"], separator=",")
    write("a.vec", ["كتابة", *words("a")[1:]], *vectors("a").T)
    task = TransferStudy(TransferOptions({"a": ["a.csv", "twins.csv"]}, {"a": "a.vec"})).tasks["a"]
    first, second = task.groups[np.isin(task.lemmas, twins)]
    assert first == second
    assert without_nouns([("كتابة", "x"), ("قلم", "y")], twins, []) == [("قلم", "y")]


def test_without_a_dictionary_vectors_are_used_as_they_are():
    language = load({})["b"]
    rows = [words("b").index(lemma) for lemma in language.nouns.lemmas]
    np.testing.assert_allclose(language.vectors, vectors("b")[rows], rtol=1e-6)


@pytest.mark.parametrize(
    "line", ["hus huis", "hus\thuis\t", '"hus","huis"', "hus ; huis", "hus, huis"]
)
def test_dictionary_separators(line):
    Path("d.txt").write_bytes(f"\ufeff{line}\r\n\r\n{line}\r\ni dag\tvandaag".encode())
    assert read_dictionary(Path("d.txt")) == [("hus", "huis"), ("i dag", "vandaag")]


@pytest.mark.parametrize(
    ("dictionaries", "message"),
    [
        ({("b", "a"): "a-b.txt"}, "give it as a:b"),
        ({("a", "c"): "a-b.txt"}, "0 of its pairs have vectors"),
        ({("a", "d"): "a-b.txt"}, "must link two of a, b, c"),
        ({("a", "b"): "a-b.txt", ("b", "a"): "a-b.txt"}, "twice over"),
        ({("a", "en"): "a-en.txt", ("en", "b"): "b-en.txt"}, "b-en.txt: .* give it as b:en"),
        ({("en", "a"): "a-en.txt", ("en", "b"): "b-en.txt"}, "a-en.txt: .* give it as a:en"),
        ({("a", "en"): "a-en.txt", ("en", "a"): "a-en.txt"}, "twice over"),
        ({("a", "b"): "a.vec"}, "line 1: expected two words"),
    ],
)
def test_bad_dictionaries(dictionaries, message):
    with pytest.raises(InputError, match=message):
        load(dictionaries)


def test_genders_that_differ_are_an_error_until_mapped(cli):
    Path("b.csv").write_text(Path("b.csv").read_text().replace("Com", "Fem"))
    outcome = cli("gender", "transfer", *options("ab"))
    assert outcome.code == 2
    assert "a has Com, Neut; b has Fem, Neut" in outcome.err
    assert not list(Path().glob("runs/*"))
    mapped = load_languages({"b": "b.csv"}, {"b": "b.vec"}, {}, {"Fem": "Com"})
    assert mapped["b"].nouns.classes == {"Com": 200, "Neut": 100}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--nouns=b=b.csv"], "both nouns and vectors"),
        (["--nouns=b.csv"], "NAME=VALUE"),
        (["--vectors=a=b.vec"], "gives a twice"),
        (["--nouns=../b=b.csv", "--vectors=../b=b.vec"], "name a language"),
        (["--nouns=b=b.csv", "--vectors=b=none.vec"], "none.vec: no such file"),
        (["--dictionary=a=a-b.txt"], "two languages"),
        (["--folds=0"], "folds must be at least 1"),
    ],
)
def test_bad_options(cli, arguments, message):
    outcome = cli("gender", "transfer", *options("a"), *arguments)
    assert outcome.code == 2
    assert message in outcome.err


def test_transfer_works_where_aligned_and_the_run_folder_repeats_it(cli):
    arguments = [*options("abc"), "--dictionary=a:b=a-b.txt", "--folds=3", "--hidden=200"]
    result = cli("gender", "transfer", *arguments, "--out=run", "--json").json
    assert min(result["accuracy"][s][t] for s in "ab" for t in "ab") > 0.95
    assert result["balanced_accuracy"]["a"]["c"] < 0.8 < result["balanced_accuracy"]["c"]["c"]
    assert result["majority"] == pytest.approx(dict.fromkeys("abc", 2 / 3))
    assert result["corrected"]["a"]["b"] == pytest.approx(result["accuracy"]["a"]["b"] - 5 / 9)
    pairs = result["pairs"]["a"]
    assert [pairs[t]["same_spelling"] for t in "ab"] == [0, 30]
    assert pairs["b"]["new_spellings"]["nouns"] == 270
    assert pairs["c"]["versus_own"]["interval"][1] < 0
    assert record_of("run")["result"] == result

    from tfblm.backend import keras

    with Path("run/predictions.csv").open() as file:
        rows = [r for r in csv.DictReader(file) if r["source"] + r["target"] + r["fold"] == "ab1"]
    align = Alignment(**load_file("run/weights/b.alignment.safetensors"))
    inputs = align(vectors("b")[[words("b").index(row["lemma"]) for row in rows]])
    again = np.asarray(keras.saving.load_model("run/weights/a.keras")(inputs))
    assert len(rows) == 100
    assert [result["classes"][i] for i in again.argmax(1)] == [row["predicted"] for row in rows]
    np.testing.assert_allclose(again.max(1), [float(row["probability"]) for row in rows], atol=1e-3)


def test_the_summary_shows_baselines_and_controls(cli):
    arguments = [*options("ab"), "--folds=1", "--epochs=2", "--controls"]
    outcome = cli("gender", "transfer", *arguments)
    assert outcome.code == 0
    for part in ("majority", "less chance", "a on b", "selectivity", "spelling alone"):
        assert part in outcome.out
    page = Path(cli("report", *Path("runs").iterdir(), "--json").json["path"]).read_text()
    assert "selectivity" in page and "Balanced accuracy" in page
    for text in (outcome.out, page):
        assert "a on b: not clearly above" in text and "need a --dictionary" in text


@pytest.mark.slow
def test_real_languages(real_data):
    data, names = real_data / "gender", ("sv", "da", "nl")
    result = gender_transfer(
        {name: data / "ud" / name for name in names},
        {name: data / f"vectors/{name}.vec.gz" for name in names},
        {("sv", name): data / f"dictionaries/sv-{name}.txt" for name in names[1:]},
        settings=ProbeSettings(),
    )
    assert [language.nouns for language in result.languages.values()] == [5639, 1127, 1792]
    assert result.pairs["sv"]["da"].same_spelling == 245
    for source, row in result.accuracy.items():
        assert row[source] >= 0.94
        assert min(row.values()) >= 0.88
