from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfblm
from tests.words.toy import Planted, lemmas, write_treebank
from tfblm import InputError
from tfblm.evaluation import vectors
from tfblm.words.treebank import read_treebank

CASES = Path(__file__).parents[1] / "gender" / "cases"


@pytest.fixture(autouse=True)
def treebank():
    write_treebank("toy.conllu")


def probe(feature="NOUN:Gender", data="toy.conllu", **options):
    return tfblm.probe(data, feature, **{"encoder": Planted(), "folds": 3} | options)


def accuracies(curve):
    return [layer.accuracy for layer in curve.layers]


@pytest.mark.parametrize(("feature", "layer"), [("NOUN:Gender", 1), ("case", 2)])
def test_a_feature_is_found_in_its_layer_alone(feature, layer):
    result = probe(feature)
    assert (result.items, result.best_layer) == (480, layer)
    assert [one > 0.95 for one in accuracies(result)] == [n == layer for n in range(3)]
    assert [one.gain.interval[0] > 0.1 for one in result.layers] == [n == layer for n in range(3)]
    assert result.selected.accuracy == result.best.accuracy
    assert "clearly above" in result.conclusion() and "not clearly" not in result.conclusion()


def test_a_label_that_only_memory_could_give_stays_at_chance():
    result = probe("NOUN:Mark")
    assert max(*accuracies(result), result.spelling) < 0.65
    assert result.predictions.groupby("lemma")["fold"].nunique().max() == 1
    assert "no evidence" in result.conclusion()


def test_a_feature_that_is_spelled_is_no_gain():
    result = probe("NOUN:Number[psor]")
    assert result.classes == {"Plur": 240, "Sing": 240}
    assert result.spelling > 0.95 and not result.selected.standing.against.beaten


def test_the_controls():
    first = probe(out="run")
    result = probe(out="run", controls=True)
    assert result.fits.cached == first.fits.ran and accuracies(result) == accuracies(first)
    absent, held = (result.layers[n].controls for n in (0, 1))
    assert not list(held.warnings()) and len(list(absent.warnings())) == 3
    assert held.untrained.accuracy == result.layers[0].accuracy
    assert held.description_length.bits < 0.6 < 0.95 < held.description_length.prior_bits
    assert probe(out="run").fits.ran == 0


def test_another_treebank_is_tested_on_lemmas_that_a_fold_has_not_seen():
    # Half of its nouns are in training too, with the same marks.
    write_treebank("more.conllu", nouns=180, first=60)
    write_treebank("other.conllu", seed=5, genders=("Com", "Fem"))
    result = probe(test=["more.conllu", "other.conllu"], value_map={"com": "Masc"})
    assert [(one.items, one.selected.accuracy > 0.95) for one in result.tests.values()] == [
        (480, True)
    ] * 2
    rows = result.predictions
    assert rows.groupby("lemma")["fold"].nunique().max() == 1
    assert rows[rows["set"] != "other.conllu"].groupby("lemma")["set"].nunique().max() == 2
    assert probe(test="other.conllu").tests["other.conllu"].dropped == {"untrained value": 240}


@pytest.mark.parametrize("feature", ["NOUN:Gender", "ADJ:Gender"])
def test_erasing_a_feature_takes_what_goes_with_it(feature):
    kept, erased = (probe(feature, layers=1, erase=one) for one in ("NOUN:Case", "NOUN:Gender"))
    assert kept.selected.accuracy > 0.95
    assert erased.selected.accuracy < (0.6 if feature == "NOUN:Gender" else 0.7)


def table(split):
    """Each noun four times. Its mark shows only by remembering it."""
    nouns = [word for word in read_treebank("toy.conllu").words if word.upos == "NOUN"]
    rows = [(w.sentence.text, w.form, w.features["Mark"], split(n)) for n, w in enumerate(nouns)]
    return pd.DataFrame(rows, columns=["sentence", "word", "label", "split"])


def test_a_given_split_is_kept():
    data = table(lambda row: "test" if row >= 400 else "train")
    result = probe(None, data)
    assert (result.folds, result.selected.standing.overlap) == (1, 0)
    assert set(result.predictions["item"]) == set(range(401, 481))


def test_a_given_split_that_leaks_leads_with_the_unseen_items():
    data = table(lambda row: "test" if row % 4 == 3 or row >= 440 else "train")
    standing = (result := probe(None, data)).selected.standing
    assert (standing.part, standing.items) == ("unseen", 40)
    assert standing.overlap == pytest.approx(110 / 150)
    assert "73.3% of the test items" in str(result)
    leaky = probe(None, data[:440])
    assert leaky.selected.standing.accuracy is None and "nothing here" in leaky.conclusion()


def test_labelled_sentences_are_encoded_once_and_served():
    rows = [(f"{a} {noun} .", a) for noun in lemmas(40, 0) for a in ("lo", "la")]
    encoder = Planted()
    result = probe(None, pd.DataFrame(rows, columns=["sentence", "label"]), encoder=encoder)
    assert sorted(encoder.asked) == sorted(text for text, _ in rows)
    assert result.best_layer == 1 and result.best.accuracy > 0.95
    found = tfblm.predict(tfblm.export(result).path, ["la new .", "lo new ."], encoder=encoder)
    assert [one.label for one in found.predictions] == ["la", "lo"]


@pytest.mark.parametrize("kind", ["linear", "mlp"])
def test_an_export_answers_as_the_first_fold_did(kind):
    result = probe(probe=kind, erase="NOUN:Case", folds=1, layers=[0, 1], epochs=8)
    exported = tfblm.export(result)
    assert exported.path == Path("saved_models/NOUN-Gender-layer-1/1")
    rows = result.predictions.query("system == 'layer-1'")
    sentences = pd.read_csv(result.run / "items.csv")["sentence"][rows["item"] - 1].tolist()
    found = tfblm.predict(exported.path, sentences, encoder=Planted()).to_frame()
    assert found["label"].tolist() == rows["predicted"].tolist()
    assert found["score"].tolist() == pytest.approx(rows["probability"].tolist(), abs=1e-3)
    assert list(result.run.glob("logs/layer-1/test/events.*"))
    assert f"{result.best.accuracy:.3f}" in (exported.path / "README.md").read_text()


def test_a_large_table_is_read_a_layer_at_a_time(monkeypatch):
    whole, encoder = probe(), Planted()
    monkeypatch.setenv("TFBLM_CACHE", "another")
    monkeypatch.setattr(vectors, "_MOST_HELD", 0)
    assert accuracies(probe(encoder=encoder)) == accuracies(whole)
    assert len(encoder.asked) == len(set(encoder.asked))
    # With no cache to write to, it holds them all. Only the shard that it failed to save is redone.
    monkeypatch.setenv("TFBLM_CACHE", "toy.conllu/cache")
    assert accuracies(probe(encoder=(encoder := Planted()))) == accuracies(whole)
    assert len(encoder.asked) == 2 * len(set(encoder.asked))


def test_a_sample_is_said():
    result = probe(max_items=100)
    assert (result.items, result.dropped["not sampled"]) == (100, 380)
    assert "not sampled 380" in str(result)


def test_the_command_its_report_and_a_pipeline(cli, small_bert):
    write_treebank("<b>.conllu", seed=1)
    options = ["--feature=noun:number", f"--encoder={small_bert}", "--test=<b>.conllu"]
    last = cli("probe", "toy.conllu", *options, "--out=run", "--json").json
    first = cli("probe", "toy.conllu", *options, "--subword=first", "--layer=0", "--json").json
    assert last["layers"][0]["accuracy"] > 0.95 > 0.6 > first["layers"][0]["accuracy"]
    page = Path(cli("report", "run", "--json").json["path"]).read_text()
    assert f"{last['layers'][2]['accuracy']:.3f}" in page and "<b>" not in page
    Path("one.toml").write_text(
        '[inputs]\ntoy.path = "toy.conllu"\nother.path = "<b>.conllu"\n[studies.number]\n'
        f'kind = "probe"\ndata = "toy"\ntest = ["other"]\nfeature = "NOUN:Number"\n'
        f'encoder = "{small_bert}"\npush = {{ weights = "layer-0", min_accuracy = 0.9 }}\n'
    )
    piped = cli("pipeline", "one.toml", "--json").json
    figures = {one["on"]: one["measured"] for one in piped["figures"]}
    assert figures["mean"] == pytest.approx(np.mean([one["accuracy"] for one in last["layers"]]))
    assert figures["test-1"] == last["tests"]["<b>.conllu"]["selected"]["accuracy"]
    assert Path(piped["studies"][0]["push"]["path"], "saved_model.pb").is_file()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature": "NOUN:Tense"}, "no feature 'NOUN:Tense'; it has ADJ:Gender, DET:Gender, NOUN"),
        ({"feature": None}, "name a --feature"),
        ({"feature": "DET:Gender"}, "two unrelated lemmas"),
        ({"feature": None, "erase": "NOUN:Case"}, "needs --feature"),
        ({"layers": 3}, "has layers 0 to 2"),
        ({"data": [{"word": "a", "label": "b"}]}, "not a treebank"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        probe(**options)
    assert not Path("runs").exists()


@pytest.mark.parametrize("command", ["gender layers --epochs=1", "probe --feature=NOUN:Gender"])
def test_one_odd_word_or_sentence_stops_nothing(cli, small_bert, command):
    def run(name):
        options = ["--encoder", small_bert, "--layer=0", "--folds=2", "--json"]
        return cli(*command.split(), CASES / f"{name}.conllu", *options)

    odd, long = run("noun-without-token").json, run("one-long-sentence").json
    assert (sum(odd["classes"].values()), odd["dropped"]) == (24, {"no token": 1})
    assert (sum(long["classes"].values()), long["dropped"]) == (25, {})
    unknown = run("unknown-token-nouns")
    assert unknown.code == 2 and "24 of 24" in unknown.err and "unknown to the" in unknown.err
