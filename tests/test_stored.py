"""What a release stored must open in every later one. Add files here; never remake them.

stored/ has a cache and three run folders of format 1, for the problems of samples.py.
format-1.tar.xz has inputs, a cache, and what tfblm 0.2.0 wrote by the lines of its commands.txt.
"""

import functools
import json
import shutil
import tarfile
from pathlib import Path

import gensim.models
import numpy as np
import pytest

from tests.faults.disks import contents
from tests.samples import problem_rows
from tests.serving.runs import stored
from tfblm.encoders.protocol import SentenceEncoder, View
from tfblm.encoders.store import embed_sentences
from tfblm.evaluation.runs import read_run
from tfblm.evaluation.spec import RELEASE

MIXED = f"more than one release of tfblm: 0.2.0, {RELEASE}."
STUDIES = ["run", "sweep", "curve", "search", "transfer", "layers", "ablation", "gender-search"]
STORED = Path(__file__).parent / "stored"


class Gone(SentenceEncoder):
    """An encoder that can't encode, so its vectors must come from the cache."""

    identity, width, depth = "stored", 48, 0

    def encode(self, sentences, views):
        raise AssertionError(sentences)


@pytest.mark.parametrize("probe", ["dual-vae", "dual-vae-1d", "rule"])
def test_a_format_1_run_and_cache_give_their_scores(probe, tmp_path):
    import keras

    import tfblm.probes.rule  # noqa: F401

    shutil.copytree(STORED / "cache", tmp_path / "cache")
    folder = STORED / probe
    assert read_run(folder).format == 1
    row = stored(folder)[0]
    sentences = problem_rows(3)[int(row["line"]) - 2][:7]
    vectors = embed_sentences(Gone(), sentences, [View(0, "own")]).reshape(1, 7, -1)
    inputs = {"context": vectors[:, :3], "candidates": vectors[:, 3:], "truth": np.eye(4)[:1]}
    scores = keras.models.load_model(folder / "weights/run-1.keras")(inputs)["scores"]
    np.testing.assert_allclose(scores[0], json.loads(row["scores"]), atol=1e-4)


@pytest.fixture
def repeat(cli, monkeypatch):
    """Unpack the archive here. Gives a function that repeats the command that wrote a folder."""
    with tarfile.open(STORED / "format-1.tar.xz") as archive:
        archive.extractall(filter="data")
    small = functools.partial(gensim.models.FastText, bucket=100)
    monkeypatch.setattr(gensim.models, "FastText", small)
    lines = {
        line.split()[-1]: line.split() for line in Path("commands.txt").read_text().splitlines()
    }
    return lambda folder, *more: cli(*lines[folder], *more)


def result_in(folder):
    return json.loads(Path(folder, "run.json").read_text())["result"]


def holds(new, old):
    """Whether a JSON value has all that the old one had. It may have more keys."""
    if isinstance(old, dict):
        old = old | ({"std": None} if len(old.get("runs", ())) == 1 else {})  # It stored 0.
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def page_of(cli, folder):
    return Path(cli("report", folder, "--out", "page", "--json").json["path"]).read_text()


@pytest.mark.parametrize("folder", STUDIES)
def test_an_old_study_is_read_back_and_takes_no_other(repeat, folder):
    before, result = contents(folder), repeat(folder, "--json").json
    assert holds(result, result_in(folder)) and result["releases"] == ["0.2.0"]
    assert result["fits"]["ran"] == 0 < result["fits"]["cached"]
    assert f"Run folder: {folder}" in repeat(folder).out
    for option in ("seed", "folds" if folder in STUDIES[4:] else "epochs"):
        outcome = repeat(folder, f"--{option}", 3)
        assert outcome.code == 2 and f"differs in {option}" in outcome.err
    data = Path("problems.csv" if folder in STUDIES[:4] else "nouns.csv")
    data.write_text("".join(data.read_text().splitlines(keepends=True)[:-8]))
    assert f"differs in data ({data})" in repeat(folder).err
    assert contents(folder) == before


@pytest.mark.parametrize("folder", [*STUDIES, "pipeline"])
def test_an_old_folder_reports(repeat, cli, folder):
    page = page_of(cli, folder)
    assert "<table" in page and "more than one release" not in page


def test_old_runs_compare_with_old_and_new_ones(repeat, cli):
    (old,) = Path("pipeline/evaluator").iterdir()
    assert repeat("run", "--out", "new").code == 0
    assert cli("compare", "run", "search/best", "--json").json["releases"] == ["0.2.0"]
    (compared,) = cli("compare", "run", "new", "--json").json["differences"]
    # The new runs test fifths, which hold only some of the old ones' tenths.
    tested = {row["problem"] for row in stored(Path("new"))}
    shared = [float(row["credit"]) for row in stored(Path("run")) if row["problem"] in tested]
    assert (compared["problems"], compared["accuracy"]) == (len(shared), np.mean(shared))
    assert MIXED in cli("compare", "run", "new").out and MIXED not in cli("compare", "run", old).out


@pytest.mark.parametrize("folder", ["run", "search", "pipeline/evaluator/0370b4e436986676"])
def test_an_old_run_exports_and_predicts_what_it_stored(repeat, cli, folder):
    assert cli("export", folder, "--to", "new").code == 0
    rows = stored(Path("search/best" if folder == "search" else folder), run="1")
    for export in ["new", "blm-export"] if folder == "run" else ["new"]:
        found = cli("predict", export, "problems.csv", "--json").json["predictions"]
        scores = [found[int(row["line"]) - 2]["scores"] for row in rows]
        np.testing.assert_allclose(scores, [json.loads(row["scores"]) for row in rows], atol=1e-5)


@pytest.mark.parametrize(
    ("folder", "weights"),
    [("transfer", "sv"), ("layers", "layer-1"), ("ablation", "raw"), ("gender-search", "nouns")],
)
def test_an_old_gender_study_exports_and_predicts_what_it_stored(repeat, cli, folder, weights):
    outcome = cli("export", folder, "--to", "new", "--weights", weights)
    assert outcome.code == 0, outcome.err
    run = Path(folder, "best" if folder == "gender-search" else "")
    rows = [row for row in stored(run, fold="1") if weights in row.values()]
    Path("words.txt").write_text("\n".join(row["lemma"] for row in rows))
    for export in ["new", "gender-export"] if folder == "transfer" else ["new"]:
        found = cli("predict", export, "words.txt", "--json").json["predictions"]
        assert [one["label"] for one in found] == [row["predicted"] for row in rows] != []


@pytest.mark.parametrize("folder", ["layers", "ablation"])
def test_the_old_caches_are_used(repeat, folder):
    before = set(Path("cache").rglob("*.npz"))
    assert repeat(folder, "--out", "new", "--json").json["fits"]["ran"] > 0
    assert set(Path("cache").rglob("*.npz")) == before


def test_a_control_is_added_to_an_old_run(repeat, cli):
    old, weights, rows = result_in("run"), contents("run/weights"), stored(Path("run"))
    result = repeat("run", "--control", "shuffled-labels", "--json").json
    assert result["fits"] == {"ran": 2, "cached": 2} and result["releases"] == ["0.2.0", RELEASE]
    for score in old["scores"]:  # These are computed anew, to cover seeds.
        del score["interval"], score["controls"]["answer-only"]["interval"]
        del score["controls"]["answer-only"]["beaten"]
    assert holds(result["scores"], old["scores"]) and contents("run/weights") == weights
    assert list(result["scores"][0]["controls"]) == [
        *old["scores"][0]["controls"],
        "word-counts",
        "shuffled-labels",
    ]
    assert [row["choice"] for row in stored(Path("run"))] == [row["choice"] for row in rows]
    assert MIXED in repeat("run").out and MIXED in page_of(cli, "run")

    controls = Path("run/controls.csv").read_text().splitlines()
    more = repeat("run", "--control", "context-withheld", "--json").json
    assert more["fits"] == {"ran": 2, "cached": 4} and holds(more["scores"], result["scores"])
    assert set(controls) < set(Path("run/controls.csv").read_text().splitlines())


def test_a_size_is_added_to_an_old_curve(repeat, cli):
    old, result = result_in("curve"), repeat("curve", "--size", 30, "--json").json
    assert result["fits"]["ran"] == 2 and result["releases"] == ["0.2.0", RELEASE]
    assert [point["train_size"] for point in result["points"]] == [20, 30, 40]
    assert holds(result["points"][::2], old["points"])
    assert MIXED in repeat("curve").out and MIXED in page_of(cli, "curve")

    more = repeat("curve", "--size", 56, "--json").json
    assert more["fits"] == {"ran": 2, "cached": 2} and more["points"][:3] == result["points"]
    assert {row["train_size"] for row in stored(Path("curve"))} == {"30", "56"}


@pytest.mark.parametrize("folder", ["layers", "ablation", "search"])
def test_nothing_is_added_to_other_old_studies(repeat, folder):
    before, outcome = contents(folder), repeat(folder, "--controls")
    assert outcome.code == 2 and "tfblm 0.2.0 finished this study" in outcome.err
    assert contents(folder) == before


@pytest.mark.parametrize("folder", ["search", "gender-search"])
def test_an_old_search_resumes(repeat, cli, folder):
    def tested():
        return {row.get("lemma") or row["problem"] for row in stored(Path(folder, "best"))}

    old, held_out = result_in(folder), tested()
    Path(folder, "run.json").unlink()
    shutil.rmtree(Path(folder, "best"))
    max(Path(folder, "trials").iterdir()).unlink()
    before, outcome = contents(Path(folder, "trials")), repeat(folder, "--json")
    assert "tfblm 0.2.0 began this folder" in outcome.err
    result = outcome.json
    assert before.items() < contents(Path(folder, "trials")).items() and len(before) == 2
    assert holds(result["history"][:2], old["history"][:2]) and result["trials"] == 3
    # A trial and the winner, which for gender has its spelling baseline.
    assert result["fits"] == {"ran": 2 + (folder == "gender-search"), "cached": 2}
    assert result["releases"] == ["0.2.0", RELEASE]
    assert tested() == held_out
    assert MIXED in repeat(folder).out and MIXED in page_of(cli, folder)


def test_an_old_pipeline_runs_again_and_keeps_what_it_had(repeat):
    before, old = contents("pipeline"), result_in("pipeline")
    result = repeat("pipeline", "--json").json
    assert result["fits"] == {"ran": 2, "cached": 0} and result["releases"] == [RELEASE]
    assert [one["on"] for one in result["figures"]] == [one["on"] for one in old["figures"]]
    (earlier,) = contents("pipeline/earlier").values()
    assert earlier == before.pop(Path("pipeline/run.json"))
    assert before.items() < contents("pipeline").items()
    assert repeat("pipeline", "--json").json["steps"]["ran"] == 0
