"""Published models give their published scores. About an hour on two cores."""

import json
import subprocess
import sys

import pandas as pd
import pytest

import tfblm

pytestmark = pytest.mark.downloads

SHORTEST = 6
_MEASURED = """
import resource, sys, tfblm
result = tfblm.pairs(sys.argv[1], "gpt2")
print([len(result.sets), result.mean.pairs, result.accuracy, resource.getrusage(0).ru_maxrss])
"""


def test_gpt2_has_its_published_syntaxgym_results(real_data):
    result = tfblm.pairs(real_data / "pairs/syntaxgym", "gpt2", start_token=False)
    ours = result.predictions.assign(suite=lambda f: f["set"], item=lambda f: f["line"] - 1)
    published = pd.read_table(real_data / "pairs/syntaxgym-gpt2-published.tsv")
    both = published.merge(ours, on=["suite", "item"])
    assert len(both) == len(published)
    assert (both["correct"] == (both["credit"] == 1)).mean() >= 0.98


@pytest.mark.parametrize(
    ("name", "accuracy", "pairs", "skipped"),
    [("simple_agrmt", 0.950, 40, 240), ("prep_anim", 0.628, 2000, 12000)],
)
def test_mbert_on_french_clams(real_data, name, accuracy, pairs, skipped):
    file = real_data / f"pairs/clams/fr/{name}.txt.gz"
    score = tfblm.pairs(file, method="masked-word").sets[name]
    assert (score.pairs, score.skipped) == (pairs, skipped)
    assert score.accuracy == pytest.approx(accuracy, abs=0.001)


@pytest.mark.parametrize("method", ["pll-l2r", "pll"])
@pytest.mark.parametrize("model", ["bert-base-cased", "roberta-base"])
def test_kauf_and_ivanovas_figures_on_the_shortest_paradigms(real_data, model, method):
    def characters(file):
        rows = pd.read_json(file, lines=True)
        return (rows["sentence_good"] + rows["sentence_bad"]).str.len().sum()

    files = sorted((real_data / "pairs/blimp").iterdir(), key=characters)[:SHORTEST]
    published = pd.read_table(real_data / "pairs/blimp-published.tsv", index_col="paradigm")
    ours = {k: one.accuracy for k, one in tfblm.pairs(files, model, method=method).sets.items()}
    assert ours == pytest.approx(published[f"{model} {method}"][list(ours)].to_dict(), abs=0.005)


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in KiB on Linux")
def test_gpt2_scores_all_of_blimp_in_little_memory(real_data):
    command = [sys.executable, "-c", _MEASURED, real_data / "pairs/blimp"]
    sets, pairs, accuracy, peak = json.loads(subprocess.check_output(command))
    assert (sets, pairs) == (67, 67_000) and accuracy > 0.75 and peak * 1024 < 2.5e9
