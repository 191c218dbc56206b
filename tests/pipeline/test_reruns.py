import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

import tfblm
from tests.samples import problem_rows, write_problems
from tests.serving.runs import stored
from tfblm.backend import tensorflow as tf
from tfblm.encoders.registry import load_encoder
from tfblm.evaluation.runs import read_run
from tfblm.io.files import sha256
from tfblm.io.records import digest, to_json

SMALL = """
inputs.a.path = "problems.csv"
[studies.s]
data = "a"
probe = "ffnn"
runs = 1
epochs = 1
"""


@pytest.fixture
def rerun(cli, definition, unbroken):
    """Run again on a copy of the finished folder. Gives the JSON, and the fits and other steps."""
    shutil.copytree(unbroken.run.parent, ".", dirs_exist_ok=True)

    def call(*arguments):
        before = set(Path("out/fits").glob("*.json"))
        result = cli("pipeline", definition, "--out", "out", "--json", *arguments).json
        fits = result["fits"]["ran"]
        assert fits == len(set(Path("out/fits").glob("*.json")) - before)
        return result, +Counter(fits=fits, others=result["steps"]["ran"] - fits)

    return call


def test_a_finished_pipeline_runs_no_step_and_prints_its_table(rerun, cli, definition, unbroken):
    result, _ = rerun()
    assert unbroken.steps.cached == 0
    assert result["steps"] == {"ran": 0, "cached": unbroken.steps.ran}
    assert result["figures"] == json.loads(to_json(unbroken.figures))
    assert [(f.study, f.on, f.published, f.published_std) for f in unbroken.figures] == [
        ("plain", "own", 0.5, 0.25),
        ("plain", "other", 0.125, None),
        ("tuned", "own", None, None),
    ]
    assert json.loads(Path("out/run.json").read_text())["result"] == result
    assert not Path("out/earlier").exists()
    assert "0.5000 (0.2500)" in cli("pipeline", definition, "--out", "out").out


def test_lineage_leads_from_a_run_back_to_its_data(unbroken):
    record = read_run(unbroken.run / unbroken.studies[0].run)
    fits = [json.loads((unbroken.run / f"fits/{key}.json").read_text()) for key in record.fits]
    assert len(fits) == 3 and {fit["spec"]["task"] for fit in fits} == {record.settings["items"][0]}
    assert {fit["spec"]["vectors"][0] for fit in fits} == {record.settings["encoder_identity"]}
    assert len(record.data) == 2
    assert record.data == {str(file): sha256(file) for file in unbroken.run.glob("generated/*.csv")}


def test_the_single_command_gives_the_same_run_with_the_same_controls(rerun, small_bert):
    changes = ("plain.probe=rule", "plain.controls=['analogy']", "plain.runs=2")
    result, ran = rerun(*(f"--set={change}" for change in changes))
    assert ran == {"fits": 4, "others": 1}
    folder = Path("out", result["studies"][0]["run"])
    names = ("data", "test", "encoder", "probe", "runs", "epochs", "controls")
    tfblm.run(out="single", **{name: read_run(folder).settings[name] for name in names})
    assert stored(folder) == stored(Path("single"))
    assert read_run(folder).settings == read_run("single").settings
    assert read_run(folder).result.scores == read_run("single").result.scores


def test_only_what_changed_runs(rerun, unbroken):
    _, ran = rerun("--set", "plain.runs=2", "--set", "plain.test=[]")
    assert ran == {"others": 1}
    (earlier,) = Path("out/earlier").iterdir()
    assert earlier.read_text() == (unbroken.run / "run.json").read_text()
    assert not rerun()[1]
    assert not rerun("--seed", 0, "--set", "plain.latent=5")[1]


def test_no_fit_is_redone_for_another_test_set_more_runs_or_a_control(rerun, unbroken):
    changes = ("plain.test=[]", "plain.runs=4")
    result, ran = rerun(*(f"--set={change}" for change in changes))
    assert ran == {"fits": 1, "others": 1}
    result, ran = rerun("--set=plain.runs=4", "--set=plain.controls=['analogy']")
    assert ran == {"fits": 4, "others": 1}
    rows = stored("out" / Path(result["studies"][0]["run"]), set="held-out")
    before = stored(unbroken.run / unbroken.studies[0].run, set="held-out")
    assert [row["scores"] for row in rows[: len(before)]] == [row["scores"] for row in before]
    assert len(result["figures"]) == 3


def test_studies_of_different_layers_encode_each_sentence_once(small_bert, monkeypatch):
    kind, encoded = type(load_encoder(small_bert)), Counter()
    encode = kind.encode

    def counted(self, sentences, views):
        encoded.update(sentences)
        return encode(self, sentences, views)

    monkeypatch.setattr(kind, "encode", counted)
    write_problems(Path("problems.csv"), rows := problem_rows())
    Path("mine.toml").write_text(f"{SMALL}each.layer = [0, 1, 2]\npooling = 'mean'")
    assert tfblm.run_pipeline("mine.toml", changes={"encoder": small_bert}).fits.ran == 3
    assert encoded == Counter({sentence for row in rows for sentence in row[:7]})


def test_the_pusher_goes_by_validation_and_serves_the_latest_model_that_passes(rerun, unbroken):
    accuracy = read_run(unbroken.run / unbroken.studies[0].run).result.validation["run-1"]

    def push(threshold):
        result, ran = rerun("--set", f"plain.push={{to='served', min_accuracy={threshold}}}")
        assert result["studies"][0]["push"]["accuracy"] == accuracy
        return result["studies"][0]["push"]["path"], ran

    assert push(accuracy + 0.001) == (None, {"others": 1})
    assert not Path("served").exists()
    version = Path("served/1").resolve()
    assert push(accuracy) == (str(version), {"others": 1})
    assert (version / "saved_model.pb").exists()
    assert push(accuracy) == (str(version), {})
    shutil.rmtree(version)
    assert push(accuracy) == (str(version), {"others": 1})

    def served(*changes):
        result, ran = rerun("--set=plain.push={to='served', min_accuracy=0}", *changes)
        path = Path(result["studies"][0]["push"]["path"])
        assert path == max(Path("served").resolve().glob("[0-9]"))
        reader = tf.train.load_checkpoint(str(path / "variables/variables"))
        weights = [k for k, kind in reader.get_variable_to_dtype_map().items() if kind.is_floating]
        return path.name, ran, sorted(digest(reader.get_tensor(name)) for name in weights)

    first = served()
    changed = served("--set=plain.seed=1", "--set=plain.runs=1")
    assert changed[:2] == ("3", {"fits": 1, "others": 2}) and changed[2] != first[2]
    assert served() == ("4", {"others": 1}, first[2])
    assert served() == ("4", {}, first[2])


def test_data_is_known_by_its_content_and_not_its_place(small_bert):
    def ran(name, families=10):
        data = {"a": write_problems(Path(name), problem_rows(families)).parent}
        return tfblm.run_pipeline("mine.toml", data, changes={"encoder": small_bert}).steps.ran

    Path("mine.toml").write_text(SMALL)
    assert [ran("here/a.csv"), ran("there/b.csv"), ran("here/a.csv", families=9)] == [2, 0, 2]
    # A file's name may give its problems a part.
    write_problems(Path("marked/a.csv"), problem_rows(12)[80:])
    assert ran("marked/b.csv") == 2
    Path("marked/a.csv").rename("marked/a-test.csv")
    Path("marked/b.csv").unlink()
    assert ran("marked/b-train.csv") == 2


def test_a_folder_of_other_files_is_left_alone(cli, definition):
    Path("mine").mkdir()
    Path("mine/run.json").write_text("notes")
    outcome = cli("pipeline", definition, "--out", "mine")
    assert outcome.code == 2 and "already holds files" in outcome.err
    assert [file.read_text() for file in Path("mine").iterdir()] == ["notes"]
