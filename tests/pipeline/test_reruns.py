import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
from tfblm.blm.predictions import read_predictions

import tfblm
from tests.samples import problem_rows, write_problems
from tfblm.blm.readers import data_files
from tfblm.evaluation.runs import read_run
from tfblm.pipeline.inputs import Input, Inputs


@pytest.fixture
def rerun(cli, definition, unbroken):
    """Run again on a copy of the finished folder. Gives the JSON and the components that ran."""
    shutil.copytree(unbroken.run.parent, ".", dirs_exist_ok=True)

    def call(*arguments):
        outcome = cli("pipeline", definition, "--out", "out", "--json", *arguments)
        lines = (line.split() for line in outcome.err.splitlines() if line.startswith("Running "))
        ran = Counter(words[1].partition("/")[0] for words in lines)
        assert outcome.json["steps"]["ran"] == ran.total()
        return outcome.json, ran

    return call


def test_a_finished_pipeline_runs_no_step_and_prints_its_table(rerun, cli, definition, unbroken):
    result, _ = rerun()
    assert unbroken.steps.cached == 0
    assert result["steps"] == {"ran": 0, "cached": unbroken.steps.ran}
    assert result["figures"] == [vars(figure) for figure in unbroken.figures]
    assert [(f.study, f.on, f.published, f.published_std) for f in unbroken.figures] == [
        ("plain", "own", 0.5, 0.25),
        ("plain", "other", 0.125, None),
        ("tuned", "own", None, None),
    ]
    assert read_run("out")["result"] == result
    assert not Path("out/earlier").exists()
    assert "0.5000 (0.2500)" in cli("pipeline", definition, "--out", "out").out


def test_lineage_leads_from_a_run_back_to_its_data(unbroken):
    def ancestors(key):
        record = json.loads((unbroken.run / key / "artifact.json").read_text())
        assert record["key"] == key
        return {key}.union(*map(ancestors, record["inputs"]))

    components = Counter(key.partition("/")[0] for key in ancestors(str(unbroken.studies[0].run)))
    assert components.pop("embedding") > 2
    assert components == {"evaluator": 1, "trainer": 3, "examples": 2}


def test_the_single_command_gives_the_same_run_with_the_same_controls(rerun, small_bert):
    changes = ("plain.probe=rule", "plain.controls=['analogy']", "plain.runs=2")
    result, ran = rerun(*(f"--set={change}" for change in changes))
    assert (ran["trainer"], ran["controls"], ran["examples"], ran["tuner"]) == (2, 1, 0, 0)
    folder = Path("out", result["studies"][0]["run"])
    names = ("data", "test", "encoder", "probe", "runs", "epochs", "controls")
    tfblm.run(out="single", **{name: read_run(folder)["settings"][name] for name in names})
    for ours, theirs in zip(read_predictions(folder), read_predictions("single"), strict=True):
        # A trainer projects a table without the other test set, and BLAS rounds by the shape.
        scores = json.loads(theirs.pop("scores"))
        assert json.loads(ours.pop("scores")) == pytest.approx(scores, abs=1e-5)
        assert ours == theirs
    assert read_run(folder)["settings"] == read_run("single")["settings"]
    assert read_run(folder)["result"]["scores"] == read_run("single")["result"]["scores"]


def test_only_what_changed_runs(rerun, unbroken):
    _, ran = rerun("--set", "plain.runs=2", "--set", "plain.test=[]")
    assert ran == {"validation": 1, "evaluator": 1}
    (earlier,) = Path("out/earlier").iterdir()
    assert earlier.read_text() == (unbroken.run / "run.json").read_text()
    assert not rerun()[1]
    assert not rerun("--seed", 0, "--set", "plain.latent=5")[1]


def test_the_pusher_goes_by_validation_and_exports_only_what_passes(rerun, unbroken):
    evaluator = json.loads((unbroken.run / unbroken.studies[0].run / "artifact.json").read_text())
    first = json.loads((unbroken.run / evaluator["inputs"][2] / "artifact.json").read_text())
    accuracy = first["output"]["validation_accuracy"]

    def push(threshold):
        result, ran = rerun("--set", f"plain.push={{to='served', min_accuracy={threshold}}}")
        assert result["studies"][0]["push"]["accuracy"] == accuracy
        return result["studies"][0]["push"]["path"], ran

    assert push(accuracy + 0.001) == (None, {"pusher": 1})
    assert not Path("served").exists()
    version = Path("served/1").resolve()
    assert push(accuracy) == (str(version), {"pusher": 1})
    assert (version / "saved_model.pb").exists()
    assert push(accuracy) == (str(version), {})
    shutil.rmtree(version)
    assert push(accuracy) == (str(version), {"pusher": 1})


def test_data_is_known_by_its_content_and_not_its_place(tmp_path):
    def files(folder, name="a.csv", families=10):
        write_problems(tmp_path / folder / name, problem_rows(families))
        return Inputs({"x": Input("", (tmp_path / folder,), None)}, tmp_path).files("x", data_files)

    first = files("here")
    assert first == files("there") != files("marked", "test.csv")
    assert first.unchanged() == (tmp_path / "here",)
    assert first != files("here", families=9)
    with pytest.raises(tfblm.InputError, match=r"a\.csv: changed while the pipeline ran"):
        first.unchanged()


def test_a_folder_of_other_files_is_left_alone(cli, definition):
    Path("mine").mkdir()
    Path("mine/run.json").write_text("notes")
    outcome = cli("pipeline", definition, "--out", "mine")
    assert outcome.code == 2 and "already holds files" in outcome.err
    assert [file.read_text() for file in Path("mine").iterdir()] == ["notes"]
