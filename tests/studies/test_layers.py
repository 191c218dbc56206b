import csv
from pathlib import Path

import numpy as np
import pytest

from tfblm import ProbeSettings, gender_layers
from tfblm.encoders.protocol import WordEncoder

ARTICLES = {"en": "Masc", "ei": "Fem", "et": "Neut"}


class ArticleReader(WordEncoder):
    """Layer 0 tells only which word it is. Layer 1 adds the article before it, if there is one."""

    identity, width, depth = "articles", 8, 1

    def encode_words(self, words):
        for index, word in enumerate(words):
            form = word.text[word.start : word.end]
            own = np.random.default_rng(list(form.encode())).normal(size=8)
            before = word.tokens[word.position - 1]
            context = [8 * (before == article) for article in ARTICLES] + [0] * 5
            yield np.array([index]), np.array([[own, own + context]], np.float32)


@pytest.fixture(autouse=True)
def treebank(monkeypatch):
    """150 nouns, each three times after its article and once as a plural after "de"."""
    monkeypatch.setattr("tfblm.studies.layers.load_word_encoder", lambda *_: ArticleReader())
    sentences = []
    for i in range(150):
        article, gender = list(ARTICLES.items())[i % 3]
        uses = [(article, "Definite=Ind|Number=Sing")] * 3 + [("de", "Definite=Def|Number=Plur")]
        sentences += [
            f"1\t{before}\t_\tDET\t_\t_\t2\tdet\t_\t_\n"
            f"2\tord{i}\tord{i}\tNOUN\t_\tGender={gender}|{features}\t0\troot\t_\t_\n"
            for before, features in uses
        ]
    Path("nb.conllu").write_text("\n".join(sentences))


def test_gender_is_found_in_the_layer_and_the_forms_that_have_it(cli):
    Path("nb.conllu").write_text(Path("nb.conllu").read_text().replace("=Def|", "=Def,Ind|", 1))
    arguments = ["nb.conllu", "--occurrences=9", "--folds=3", "--hidden=200", "--out=run"]
    result = cli("gender", "layers", *arguments, "--json").json
    assert (result["nouns"], result["words"], len(result["classes"])) == (150, 600, 3)
    first, second = result["layers"]
    # Layer 0 would score 1 if a lemma's occurrences stood on both sides.
    assert first["accuracy"] < 0.45 < 0.75 < second["accuracy"]
    assert second["loss"] < first["loss"]
    assert second["versus_first"]["interval"][0] > 0.2
    assert second["breakdown"]["Definite=Ind|Number=Sing"]["accuracy"] > 0.95
    assert not any("," in form for form in second["breakdown"])
    assert second["breakdown"]["Number=Plur"]["accuracy"] < 0.5
    with Path("run/predictions.csv").open() as file:
        assert len({(row["lemma"], row["fold"]) for row in csv.DictReader(file)}) == 150
    page = Path(cli("report", "run", "--json").json["path"]).read_text()
    assert f"{second['accuracy']:.3f}" in page and "learned: layer-1" in page
    assert "layer-0: not clearly above" in page and "layer-1: not clearly" not in page
    assert f"{second['versus_first']['interval'][0]:.3f}" in page


def test_a_bare_lemma_has_no_context():
    settings = ProbeSettings(folds=3, hidden=200)
    result = gender_layers("nb.conllu", input="lemma", layers=[-1], settings=settings)
    (layer,) = result.layers
    assert (layer.layer, result.words, layer.breakdown) == (1, 150, {})
    assert layer.accuracy < 0.45


def test_the_summary(cli):
    outcome = cli("gender", "layers", "nb.conllu", "--max-nouns=60", "--folds=2", "--epochs=1")
    assert outcome.code == 0
    for part in ("60 nouns", "Majority class", "gain on layer 0", "Ind Sing"):
        assert part in outcome.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nouns.csv"], "use --input lemma"),
        (["nb.conllu", "--layer=2"], "has layers 0 to 1"),
        (["nb.conllu", f"--seed={2**32}"], "seed must be at most 2147483647"),
        (["nb.conllu", "--input=word"], "unknown input 'word'"),
        (["nb.conllu", "--max-nouns=10"], "a probe needs 20"),
        (["nb.conllu", "--occurrences=0"], "at least 1"),
    ],
)
def test_bad_input(cli, arguments, message):
    Path("nouns.csv").write_text("lemma,gender\nhus,Neut\n")
    outcome = cli("gender", "layers", *arguments)
    assert outcome.code == 2
    assert message in outcome.err
