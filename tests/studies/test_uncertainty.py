"""What commands say of intervals, and which folds they use."""

import shutil
import tarfile
from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest

import tfblm
from tests.studies.toys import QUICK, hashed
from tfblm.evaluation.runs import read_run
from tfblm.results.blm import ONE_RUN, PairedScore

STORED = Path(__file__).parents[1] / "stored"
OLD = ("problems.csv", "--encoder", "vectors.npz", "--probe", "ffnn", "--epochs", 2, "--runs", 2)


@pytest.fixture
def old_folders():
    with tarfile.open(STORED / "format-1.tar.xz") as archive:
        archive.extractall(filter="data")


def lines_tested(file):
    return set(pd.read_csv(file)[["run", "line"]].itertuples(index=False))


def test_one_run_has_no_std(problems_file):
    for result in (
        tfblm.run(problems_file, **QUICK),
        tfblm.curve(problems_file, **QUICK),
        tfblm.sweep(problems_file, encoders=hashed, probe=QUICK["probe"], runs=1, epochs=1),
    ):
        page = tfblm.write_report(result).path.read_text()
        assert result.to_frame()["std"].isna().all() and "std</th>" not in page
        assert ONE_RUN in str(result) and "±" not in str(result) and "no std" in page
    assert read_run(STORED / "rule").result.scores[0].std is None


def test_compare_names_both_runs_and_shows_a_loss_as_plainly_as_a_win(problems_file, cli):
    result = tfblm.run(problems_file, **QUICK | {"runs": 5}, out="weak")
    assert sorted(result.predictions.line) == list(range(2, 82))
    assert "accuracy ± std" in str(result)
    shutil.copytree("weak", "strong")
    result.predictions.assign(credit=1.0).to_csv("strong/predictions.csv", index=False)
    for first, second in (("weak", "strong"), ("strong", "weak")):
        found = cli("compare", first, second, "--json").json
        other = found["differences"][0]["second"]
        assert (found["first"], found["second"]) == (first, second)
        assert (other["beaten"], other["better"]) == (first == "strong", first == "weak")
        assert cli("compare", first, second).out.endswith("strong beats weak on held-out.\n")
    assert str(tfblm.compare("weak", "weak")).endswith("not clearly different on held-out.")


def test_a_control_has_one_of_three_verdicts():
    ends = [(0.1, 0.2), (-0.1, 0.2), (-0.2, -0.1)]
    verdicts = [PairedScore(0.5, sum(own) / 2, own, own[0] > 0).cells()[-1] for own in ends]
    assert verdicts == ["beaten", "not clearly different", "beats the probe"]


def test_a_sweep_tests_every_pair_of_cells(small_bert, problems_file):
    options = {"layers": [0, 1, 2], "poolings": "mean", "probe": "ffnn", "runs": 2, "epochs": 1}
    result = tfblm.sweep(problems_file, encoders=small_bert, **options)
    assert read_run(result.run).result.comparisons == result.comparisons
    pairs = list(combinations(result.cells, 2))
    expected = [("validation", a, b, a.validation - b.validation) for a, b in pairs]
    expected += [("held-out", a, b, a.scores[0].accuracy - b.scores[0].accuracy) for a, b in pairs]
    for one, (name, a, b, lead) in zip(result.comparisons, expected, strict=True):
        assert (one.set, one.first, one.second) == (name, a.name, b.name)
        assert one.lead == pytest.approx(lead) and not one.significant
    assert "no cell is clearly worse than the best" in str(result)
    assert "Cells against each other" in tfblm.write_report(result).path.read_text()


def test_an_old_run_keeps_its_folds_through_two_more_controls(old_folders, cli):
    tested, old = lines_tested("run/predictions.csv"), read_run("run").result.scores[0]
    for control in ("shuffled-labels", "context-withheld"):
        result = cli("run", *OLD, "--control", control, "--out", "run", "--json").json
        assert result["scores"][0]["runs"] == list(old.runs) and result["fits"]["ran"] == 2
        assert lines_tested("run/predictions.csv") == lines_tested("run/controls.csv") == tested
    assert cli("run", *OLD, "--out", "new").code == 0
    assert len(lines_tested("new/predictions.csv")) > len(tested)


def test_an_old_curve_keeps_its_folds_through_two_more_sizes(old_folders, cli):
    tested = lines_tested("run/predictions.csv")  # It had the curve's data and seed.
    for size, sizes in ((30, [20, 30, 40]), (999, [20, 30, 40, 56])):
        result = cli("curve", *OLD, "--size", size, "--out", "curve", "--json").json
        assert [point["train_size"] for point in result["points"]] == sizes
        assert lines_tested("curve/predictions.csv") == tested


def test_an_old_folder_says_that_its_intervals_omit_seeds(old_folders):
    page = tfblm.write_report("run").path.read_text()
    assert "cover families or nouns only" in page
    assert "cover families or nouns only" in str(read_run("run").result)
