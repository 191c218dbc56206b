from pathlib import Path

import pytest
from bs4 import BeautifulSoup

import tfblm
from tests.samples import write_model
from tests.words.toy import Planted, write_treebank
from tfblm import InputError
from tfblm.evaluation.store import Store

FEATURES = ["ADJ:Gender", "NOUN:Case", "NOUN:Gender", "NOUN:Mark", "NOUN:Number"]
FEATURES += ["NOUN:Number[psor]"]


@pytest.fixture(autouse=True)
def treebank():
    write_treebank("toy.conllu")


@pytest.fixture
def no_page(monkeypatch):
    monkeypatch.setattr("tfblm.report.reporting.write_report", lambda *_, **__: None)


def test_two_encoders_on_every_feature():
    good, blind = Planted(), Planted(0, "<i>blind")
    result = tfblm.profile("toy.conllu", [good, blind], folds=3, out="run")
    holds = result.encoders["planted"].holds
    assert list(holds) == FEATURES and len(good.asked) == len(set(good.asked)) == 480
    table = result.to_frame().set_index(["encoder", "feature"])
    assert set(table.query("held == 'yes'").index) == {("planted", name) for name in FEATURES[:3]}
    assert table["held"]["planted", "NOUN:Number"] == "not beyond spelling"
    assert table["layer"]["planted"][FEATURES[:3]].tolist() == [1, 2, 1]
    differences = result.differences["<i>blind"].holds
    assert differences["NOUN:Case"].interval[1] < -0.4 and differences["NOUN:Mark"].interval[1] > 0
    alone = tfblm.probe("toy.conllu", "NOUN:Case", Planted(), folds=3)
    assert alone.layers == holds["NOUN:Case"].layers

    page = BeautifulSoup(result.page.read_text(encoding="utf-8"), "html.parser")
    assert str(holds["NOUN:Case"].selected.gain) in page.find("table").text and not page.find("i")
    assert "no probabilities" in page.text and "DET:Gender" in page.text
    assert holds["NOUN:Mark"].worst[0].sentence in page.text
    assert len(list(result.page.parent.glob("figures/*.pdf"))) == 4

    Path("run").rename("moved")
    again = tfblm.profile("toy.conllu", [good, blind], folds=3, out="moved")
    assert (again.fits.ran, again.fits.cached) == (0, result.fits.ran)
    assert again.page.is_file() and again.differences == result.differences
    assert len(again.encoders["planted"].holds["NOUN:Case"].predictions) == 3 * 480


def test_all_three_questions_agree_with_their_own_commands(cli, tmp_path):
    masked, causal = (str(write_model(tmp_path / name, name)) for name in ("bert", "gpt2"))
    options = ["--encoder", masked, "--encoder", causal, "--feature=NOUN:Gender", "--folds=2"]
    result = cli("profile", "toy.conllu", *options, "--max-pairs=30", "--max-changed=20", "--json")
    first, second = result.json["encoders"].values()
    name = "determiner-noun:Gender"
    obeys = tfblm.pairs("toy.conllu", masked, max_pairs=30).sets[name]
    assert (first["obeys"][name]["accuracy"], first["obeys"][name]["pairs"]) == (obeys.accuracy, 30)
    lead = result.json["differences"][causal]["obeys"][name]["mean"]
    assert lead == pytest.approx(second["obeys"][name]["accuracy"] - obeys.accuracy)
    assert not second["uses"] and "comes after the target" in str(second["not_measured"])
    uses = tfblm.intervene("toy.conllu", agreement=name, encoder=masked, max_pairs=20)
    assert [one["accuracy"] for one in first["uses"][name]["effects"]] == [
        one.accuracy for one in uses.effects
    ]
    page = Path(result.json["page"]).read_text(encoding="utf-8")
    assert "scored 30 of" in page and f"Uses, bert: {name}" in page


def test_a_stopped_profile_goes_on(monkeypatch, no_page):
    options = {"features": FEATURES[:2], "questions": "holds", "folds": 2}
    whole, fit, made = tfblm.profile("toy.conllu", Planted(), **options), Store.fit, []

    def stopping(store, spec):
        if len(made) == 3:
            raise KeyboardInterrupt
        made.append(fit(store, spec))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Store, "fit", stopping)
        tfblm.profile("toy.conllu", Planted(), out="run", **options)
    resumed = tfblm.profile("toy.conllu", Planted(), out="run", **options)
    assert (resumed.fits.cached, resumed.fits.ran) == (3, whole.fits.ran - 3)
    assert resumed.to_frame().equals(whole.to_frame())


def test_a_sample_is_said_and_full_takes_all(no_page):
    options = {"features": "upos", "questions": "holds", "layers": 0, "max_items": 200}
    text = str(tfblm.profile("toy.conllu", Planted(), **options))
    assert "Words were sampled: upos" in text
    whole = tfblm.profile("toy.conllu", Planted(), **options | {"max_items": None}, full=True)
    assert "sampled" not in str(whole)


def test_a_treebank_with_too_little_says_so():
    write_treebank("tiny.conllu", nouns=10)
    with pytest.raises(InputError, match=r"nothing to profile.*NOUN:Case.*30 lemmas each"):
        tfblm.profile("tiny.conllu", Planted(), questions="holds")
    assert not Path("runs").exists()
