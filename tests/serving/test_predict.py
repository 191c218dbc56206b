import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfblm
from tests.samples import HEADER, NOUNS, problem_rows, write_problems
from tests.serving.runs import briefly, stored
from tfblm.blm.readers import read_problems
from tfblm.encoders.protocol import View
from tfblm.encoders.store import embed_sentences
from tfblm.serving.manifest import MANIFEST
from tfblm.serving.versions import read_manifest


@pytest.mark.parametrize("text", [False, True])
def test_problems_get_their_stored_predictions(cli, data, blm_run, blm_export, text):
    probe = "rule" if text else "vae"
    found = cli("predict", blm_export(probe, text).parent, data, "--json").json["predictions"]
    assert [one["line"] for one in found] == list(range(2, 50))
    for row in stored(blm_run(probe), run="1"):
        one = found[int(row["line"]) - 2]
        np.testing.assert_allclose(one["scores"], json.loads(row["scores"]), atol=1e-4)
        assert (one["choice"], one["text"]) == (int(row["choice"]), row["choice_text"])
        assert len(one["latent"]) == (16 if text else 5)


def test_choices_count_the_files_own_candidates_and_need_no_truth(blm_export):
    context, (a, b, c, _) = problem_rows()[0][:3], problem_rows()[0][3:7]
    lists = [[a, b, c, ""], [b, f" {b}", a, c], [c, c, b, a], [a, a, c, b], [a, b, "", ""]]
    file = write_problems(Path("new.csv"), [context + offered for offered in lists], HEADER[:7])
    first, *others, short = tfblm.predict(blm_export("vae"), file).predictions
    score = dict(zip((a, b, c), first.scores, strict=True))
    for found, offered in zip([*others, short], lists[1:], strict=True):
        expected = [score[text.strip()] for text in offered if text]
        np.testing.assert_allclose(found.scores, expected, atol=1e-5)
        assert found.choice == np.argmax(expected)


def test_candidates_that_the_encoder_confuses_win_regardless_of_place(blm_export):
    """Each Greek word is one unknown token, so all four candidates have one vector."""
    draw = random.Random(0)
    lists = [["the " + "".join(draw.choices("αβγδε", k=8)) for _ in range(4)] for _ in range(60)]
    rows = [problem_rows()[0][:3] + offered for offered in lists + [o[::-1] for o in lists]]
    file = write_problems(Path("greek.csv"), rows, HEADER[:7])
    found = tfblm.predict(blm_export("vae"), file).predictions
    assert {one.tied for one in found} == {4}
    assert [one.text for one in found[:60]] == [one.text for one in found[60:]]
    assert sum(one.choice == 0 for one in found) < 45


def test_words_are_found_as_in_training_and_others_flagged(cli, work, gender_export):
    """The export has the first 50 words, and the 90 nouns."""
    words = ["Hus", "hus", "HUS", "", "dae\u03012 ", "daé0", "daé89", "daé90", "null"]
    Path("words.txt").write_text("\r\n".join(words), encoding="utf-16")
    result = cli("predict", gender_export, "words.txt", "--json").json
    name, noun, capitals, third, first, last, *unknown = result["predictions"]
    assert name["scores"] == capitals["scores"] == third["scores"] != noun["scores"]
    assert noun["scores"] == first["scores"]
    assert (third["line"], third["word"], last["known"]) == (5, "daé2", True)
    assert third["label"] == result["classes"][third["choice"]]
    assert [(u["known"], u["choice"], u["label"]) for u in unknown] == [(False, None, None)] * 2
    assert cli("predict", gender_export, "words.txt").out.splitlines()[-2] == "null\tunknown"

    np.save("two.npy", np.loadtxt(work / "da.vec", usecols=range(1, 13), max_rows=2))
    rows = tfblm.predict(gender_export, "two.npy").predictions
    np.testing.assert_allclose(
        [r.scores for r in rows], [name["scores"], noun["scores"]], atol=1e-6
    )


def test_problems_in_memory_get_their_files_answers(data, blm_export):
    model, frame = blm_export("vae"), pd.read_csv(data)
    expected = tfblm.predict(model, data).predictions
    for table, name in ((frame, "<DataFrame>"), (frame[HEADER[:7]].to_dict("records"), "<list>")):
        found = tfblm.predict(model, table).predictions
        unmarked = {"credit": None} if name == "<list>" else {}
        assert found == [replace(one, file=Path(name), **unmarked) for one in expected]
    frame.loc[1, "Sent_1"] = "a " * 300
    with pytest.raises(tfblm.InputError, match=r"^<DataFrame>, row 1 \(line 3\): "):
        tfblm.predict(model, frame)


def test_words_and_vectors_in_memory_get_their_files_answers(gender_export):
    words, vectors = ["Hus", "", "dae\u03012 ", "null"], np.eye(12)[:3]
    Path("words.txt").write_text("\n".join(words), encoding="utf-8")
    np.save("vectors.npy", vectors)
    for given in (words, np.array(words), pd.Series(words)):
        assert tfblm.predict(gender_export, given) == tfblm.predict(gender_export, "words.txt")
    for given in (vectors, vectors.tolist()):
        assert tfblm.predict(gender_export, given) == tfblm.predict(gender_export, "vectors.npy")
    for given, message in [
        ([], "<list>: no words"),
        (["hus", None], "<list>: row 1 is None, not a word"),
        (vectors[0], r"<array>: the shape is \(12,\)"),
        ([["hus", "bil"]], "<array>: not a NumPy array of numbers, nor a list of words"),
    ]:
        with pytest.raises(tfblm.InputError, match=message):
            tfblm.predict(gender_export, given)


def test_predictions_print_a_line_each_and_become_a_row_each(data, blm_export, gender_export):
    solved = tfblm.predict(blm_export("vae"), data)
    first, frame = solved.predictions[0], solved.to_frame()
    assert str(solved).splitlines()[0] == f"problems.csv:2\tanswer {first.choice + 1}\t{first.text}"
    assert list(frame) == ["file", "line", "choice", "text", "tied", "number", "credit", "score"]
    assert frame.score.tolist() == [max(one.scores) for one in solved.predictions]
    words = tfblm.predict(gender_export, ["hus", "null"])
    hus, frame = words.predictions[0], words.to_frame()
    assert str(words).startswith(f"hus\t{hus.label}\t{max(hus.scores):.3f}\nnull\tunknown\n")
    assert frame.known.tolist() == frame.score.notna().tolist() == [True, False]


def same_as_stored(found, rows):
    assert [one.label for one in found] == [row["predicted"] for row in rows]
    probabilities = [float(row["probability"]) for row in rows]
    np.testing.assert_allclose([max(one.scores) for one in found], probabilities, atol=1e-4)


def test_a_layers_probe_reads_a_noun_in_its_sentence(small_bert, tmp_path):
    sentences = [
        "1\tthe\t_\tDET\t_\t_\t2\tdet\t_\t_\n"
        f"2\t{noun}\t{noun}\tNOUN\t_\tGender={'Fem' if 'a' in noun else 'Masc'}\t0\troot\t_\t_\n"
        for noun in NOUNS
    ]
    Path("nouns.conllu").write_text("\n".join(sentences))
    settings = tfblm.ProbeSettings(folds=1, epochs=1)
    with briefly(tmp_path):
        run = tfblm.gender_layers("nouns.conllu", small_bert, layers=[1], settings=settings).run
    rows, export = stored(run), tfblm.export(run).path
    Path("words.txt").write_text("".join(f"the [{row['word']}]\n" for row in rows))
    same_as_stored(tfblm.predict(export, "words.txt").predictions, rows)
    Path("words.txt").write_text("bal\nthe bal\n")
    with pytest.raises(tfblm.InputError, match="line 2: give one word, or mark one"):
        tfblm.predict(export, "words.txt")


def test_a_stemmed_probe_takes_whole_words(tmp_path, monkeypatch):
    from gensim.models import FastText

    monkeypatch.setattr("gensim.models.FastText", lambda **options: FastText(bucket=99, **options))
    nouns = [(f"{noun}karna", "Neut" if "a" in noun else "Com") for noun in NOUNS]
    Path("corpus.txt").write_text("".join(f"en {noun} går\n" for noun, _ in nouns) * 5)
    write_problems(Path("nouns.csv"), nouns, ["lemma", "gender"])
    options = {"dimensions": 8, "epochs": 1, "settings": tfblm.ProbeSettings(folds=1, epochs=1)}
    with briefly(tmp_path):
        run = tfblm.gender_ablation("corpus.txt", "nouns.csv", "sv", **options).run
    rows, export = stored(run, system="stemmed"), tfblm.export(run, weights="stemmed").path
    Path("words.txt").write_text("".join(f"{row['lemma']}\n" for row in rows))
    same_as_stored(tfblm.predict(export, "words.txt").predictions, rows)


def test_a_users_own_vectors_may_come_in_a_new_file(data, blm_export):
    manifest = Path(shutil.copytree(blm_export("vae"), "own"), MANIFEST)
    source = read_manifest(Path("own")).encoder
    sentences = read_problems(data).sentences
    layers = embed_sentences(source.load(), sentences, [View(n, "cls") for n in range(3)])
    np.savez("new.npz", sentences=sentences, vectors=layers)
    np.savez("narrow.npz", sentences=sentences, vectors=layers[..., :5])
    with pytest.raises(tfblm.InputError, match="was trained on transformer"):
        tfblm.predict("own", data, encoder="new.npz")
    expected = tfblm.predict("own", data).predictions

    manifest.write_text(manifest.read_text().replace(source.name, "old.npz"))
    assert tfblm.predict("own", data, encoder="new.npz").predictions == expected
    with pytest.raises(tfblm.InputError, match="vectors 5 wide"):
        tfblm.predict("own", data, encoder="narrow.npz")
    manifest.write_text(manifest.read_text().replace("old.npz", "model.tar.gz"))
    with pytest.raises(tfblm.InputError, match="is a program; to run it, add --encoder"):
        tfblm.predict("own", data)


def test_mistakes_are_named(cli, data, blm_export, gender_export):
    blm, rows = blm_export("vae"), problem_rows()
    write_problems(Path("short.csv"), [row[1:] for row in rows], HEADER[:2] + HEADER[3:])
    write_problems(Path("long.csv"), [rows[0], ["a " * 300, *rows[1][1:]]])
    Path("empty.txt").write_text("\n")
    np.save("narrow.npy", np.ones((2, 5)))
    np.save("nan.npy", np.full((2, 12), np.nan))
    np.save("objects.npy", np.array([{}]))
    Path(shutil.copytree(blm, "newer"), MANIFEST).write_text('{"format": 2}')
    Path(shutil.copytree(blm, "damaged"), "saved_model.pb").write_text("?")
    for model, file, message in [
        ("nowhere", data, "no such folder"),
        (".", data, "not an export"),
        ("newer", data, "export format 2 needs a newer"),
        ("damaged", data, "damaged/saved_model.pb: damaged"),
        (blm, "short.csv", "2 context sentences, where the model takes 3"),
        (blm, "long.csv", "long.csv, line 3"),
        (blm_export("rule", True), "long.csv", "more than the 256 tokens"),
        (gender_export, "empty.txt", "no words"),
        (gender_export, "narrow.npy", "takes (words, 12)"),
        (gender_export, "nan.npy", "row 1 holds NaN"),
        (gender_export, "objects.npy", "not a NumPy array of numbers"),
    ]:
        outcome = cli("predict", model, file)
        assert outcome.code == 2 and message in outcome.err, outcome.err
