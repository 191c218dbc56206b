import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest

import tfblm
from tests.samples import problem_rows, record_of, write_problems
from tfblm.blm.experiment import Experiment
from tfblm.blm.options import RunOptions
from tfblm.blm.splits import overlap
from tfblm.errors import InputError
from tfblm.evaluation.runs import read_run
from tfblm.io.files import sha256


def test_a_run_and_its_folder(cli, small_bert, problems_file, tmp_path):
    rows = problem_rows(11)[72:]
    rows[0][3] = "=the bal"
    other = write_problems(tmp_path / "other.csv", rows)
    options = ("--encoder", small_bert, "--runs", 2, "--epochs", 3, "--test", other, "--json")
    result = cli("run", problems_file, *options).json

    held_out, tested = result["scores"]
    assert (result["split"], result["held_out"]) == ("unseen", "families")
    assert (held_out["name"], held_out["problems"], held_out["overlap"]) == ("held-out", 16, 0)
    assert (tested["name"], tested["problems"]) == (str(other), 16)
    assert 0.2 < tested["overlap"] <= 0.5
    for score in result["scores"]:
        assert score["accuracy"] + sum(score["errors"].values()) == pytest.approx(1)
        assert set(score["errors"]) == {"agreement", "first-attractor-number", "subject-number"}
        assert score["std"] == pytest.approx(np.std(score["runs"], ddof=1))

    folder = Path(result["run"])
    record = record_of(folder)
    assert folder.parent == Path("runs") and record["result"] == result
    assert record["data"] == {str(path): sha256(path) for path in (problems_file, other)}
    assert record["settings"]["design"]["grid"] == [8, 6]
    assert record["versions"]["keras"] == keras.__version__
    logs = sorted(file.parent.name for file in folder.glob("logs/run-*/*/events.*"))
    assert logs == sorted(["train", "validation", "test"] * 2)

    predictions = read_run(folder).result.predictions.to_dict("records")
    credits = [float(row["credit"]) for row in predictions if row["set"] == str(other)]
    assert len(predictions) == 2 * (16 + 16)
    assert np.mean(credits) == pytest.approx(tested["accuracy"])
    with (folder / "predictions.csv").open(encoding="utf-8") as file:
        assert "'=the bal" in {row["answer_text"] for row in csv.DictReader(file)}

    # The stored weights give the stored scores.
    (tmp_path / "one.txt").write_text("\n".join(rows[-1][:7]))
    vectors = np.load(tfblm.embed("one.txt", "one.npy", encoder=small_bert).path)[None]
    probe = keras.models.load_model(folder / "weights/run-2.keras")
    inputs = {"context": vectors[:, :3], "candidates": vectors[:, 3:], "truth": np.eye(4)[:1]}
    assert probe.count_params() == result["parameters"]
    stored = json.loads(predictions[-1]["scores"])
    np.testing.assert_allclose(probe(inputs)["scores"][0], stored, atol=1e-5)

    again = cli("run", problems_file, *options, "--out", folder).json
    assert again == result | {"fits": {"ran": 0, "cached": 2}}
    refused = cli("run", problems_file, *options, "--seed", 1, "--out", folder)
    assert refused.code == 2 and "differs in seed" in refused.err
    assert record_of(folder) == record


@pytest.mark.slow
def test_the_same_seed_gives_the_same_result_in_a_quiet_new_process(small_bert, problems_file):
    options = {"encoder": small_bert, "probe": "vae", "runs": 2, "epochs": 2}
    here, other = (tfblm.run(problems_file, seed=seed, **options) for seed in (3, 4))
    command = [sys.executable, "-m", "tfblm", "run", problems_file, "--seed=3", "--json"]
    command += [f"--{name}={value}" for name, value in options.items()]
    environment = {k: v for k, v in os.environ.items() if k != "TF_CPP_MIN_LOG_LEVEL"}
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    assert read_run(json.loads(done.stdout)["run"]).result.predictions.equals(here.predictions)
    assert not other.predictions.equals(here.predictions)
    assert not [line for line in done.stderr.splitlines() if line and "epochs" not in line]

    (same,) = tfblm.compare(here.run, json.loads(done.stdout)["run"]).differences
    assert (same.problems, same.second.lead, same.second.beaten) == (32, 0, False)
    assert same.second.interval[0] < 0 < same.second.interval[1]


def test_the_built_in_set_has_no_overlap():
    experiment = Experiment(RunOptions())
    folds, held_out = experiment.folds(None)
    assert held_out == "families" and experiment.epochs < 120
    assert len({fold.test[0] for fold in folds}) == 5
    for fold in folds:
        assert overlap(experiment.task.problems, fold.seen, fold.test) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--probe", "svm"], "unknown probe 'svm'; choose from ffnn"),
        (["--grid", "12x4"], "these do: 6x8, 8x6"),
        (["--grid", "big"], "such as 48x16"),
        (["--layer", "3"], "layers 0 to 2"),
        (["--runs", "0"], "runs must be at least 1"),
        (["--seed", "-1"], "seed must be at least 0"),
        (["--test", "missing.csv"], "missing.csv: no such file"),
        (["--test", "long.csv"], "long.csv, line 3: the sentence 'the the"),
    ],
)
def test_mistakes_are_named_before_the_weights_load(
    cli, small_bert, problems_file, tmp_path, monkeypatch, options, message
):
    rows = problem_rows(1)
    rows[1][4] = "the " * 300
    write_problems(tmp_path / "long.csv", rows)
    monkeypatch.delattr("tfblm.encoders.checkpoint.Checkpoint.tensor")
    outcome = cli("run", problems_file, "--encoder", small_bert, "--out", "out", *options)
    assert outcome.code == 2 and message in outcome.err
    assert not (tmp_path / "out").exists()


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="newer tfblm"):
        read_run(tmp_path)


def test_help_loads_no_heavy_library():
    script = "import sys, tfblm.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "keras", "tensorflow", "transformers"} & set(loaded)
