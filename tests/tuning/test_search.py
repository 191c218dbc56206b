from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tensorboard.plugins.hparams import metadata
from tensorboard.util.tensor_util import make_ndarray

from tests.tuning.bowl import Bowl, Killed, outcome
from tfblm.errors import InputError
from tfblm.evaluation.folder import Request
from tfblm.evaluation.runs import read_run
from tfblm.evaluation.spec import RELEASE
from tfblm.results.base import Fits
from tfblm.tuning.space import choices

BEST = {"x": 3, "y": 0.3}


@pytest.mark.parametrize(
    ("tuner", "trials"), [("grid", None), ("random", 99), ("bayesian", 5), ("hyperband", None)]
)
def test_a_resumed_search_is_the_unbroken_one(tuner, trials):
    whole, broken, resumed = Bowl(), Bowl(die_after=4), Bowl()
    result = whole.search(tuner, trials, "whole")
    with pytest.raises(Killed):
        broken.search(tuner, trials)
    assert outcome(resumed.search(tuner, trials)) == outcome(result)
    assert broken.fitted + resumed.fitted == whole.fitted

    assert len(set(map(str, whole.fitted))) == len(whole.fitted) == result.trials
    assert whole.tested == [result.best]
    assert result.score == max(trial.score for trial in result.history if trial.epochs == 9)
    if tuner == "hyperband":
        assert {trial.epochs for trial in result.history} == {1, 3, 9}
    else:
        assert result.trials == min(trials or 10, 10)
    assert result.best == BEST or tuner == "bayesian"


@pytest.mark.parametrize("finished", [False, True])
def test_a_folder_never_takes_another_search(finished):
    Path("data.csv").write_text("a")
    if finished:
        Bowl().search()
    else:
        with pytest.raises(Killed):
            Bowl(die_after=2).search()
    before = {file: file.read_bytes() for file in Path("out").rglob("*.json")}
    for changed, other in {
        "space, trials": Bowl(xs=(1, 2)).search,
        "seed": Bowl(seed=1).search,
        "epochs": Bowl(epochs=3).search,
        "tuner": lambda: Bowl().search("random"),
    }.items():
        with pytest.raises(InputError, match=f"differs in {changed};"):
            other()
    Path("data.csv").write_text("b")
    with pytest.raises(InputError, match=r"differs in data \(data\.csv\);"):
        Bowl().search()
    assert before == {file: file.read_bytes() for file in Path("out").rglob("*.json")}


def test_a_search_begun_by_an_earlier_release_resumes(monkeypatch):
    with monkeypatch.context() as earlier, pytest.raises(Killed):
        for module in ("tuning.search", "evaluation.folder", "evaluation.spec"):
            earlier.setattr(f"tfblm.{module}.RELEASE", "0.0.1")
        Bowl(die_after=2).search()
    before = {file: file.read_bytes() for file in Path("out/trials").glob("*.json")}
    result = Bowl().search()
    assert result.trials > len(before) == 2 and result.releases == ("0.0.1", RELEASE)
    assert result.fits == Fits(ran=8, cached=2)
    assert before == {file: file.read_bytes() for file in before}


def test_a_finished_search_is_read_back_even_if_moved():
    result, again = Bowl().search(out=None), Bowl()
    assert again.search(out=result.run) == replace(result, fits=Fits(ran=0, cached=10))
    assert again.search(out=result.run.rename("moved")).winner == Path("moved/best")
    assert not again.fitted and not again.tested
    assert read_run("moved").result.history[0].values == {"x": 1, "y": 0.1}


def test_other_files_and_a_running_search_are_left_alone():
    Path("mine/best").mkdir(parents=True)
    with pytest.raises(InputError, match="already holds files"):
        Bowl().search(out="mine")
    with pytest.raises(Killed):
        Bowl(die_after=1).search()
    running = Request("search.json", {}, {}).claim(Path("out"), "")
    with running, pytest.raises(InputError, match="another process"):
        Bowl().search()


def test_seeds_draw_different_trials():
    drawn = [Bowl(seed=seed).search(trials=4, out=str(seed)) for seed in (0, 1)]
    assert drawn[0].tuner == "random" and outcome(drawn[0]) != outcome(drawn[1])


def test_diverged_trials_lose_and_a_tie_goes_to_the_smaller_probe():
    result = Bowl(diverge=(1, 3)).search()
    assert [trial.score is None for trial in result.history].count(True) == 4
    assert result.best == {"x": 4, "y": 0.3}
    with pytest.raises(InputError, match="every trial failed: the loss is not finite"):
        Bowl(diverge=range(9)).search(out="none")


def test_hparams_logs_hold_each_trial_once():
    with pytest.raises(Killed):
        Bowl(die_after=2).search()
    result = Bowl().search()

    def summaries(folder):
        events = (e for f in folder.glob("events.*") for e in EventFileLoader(str(f)).Load())
        return [value for event in events for value in event.summary.value]

    (config,) = summaries(Path("out/logs"))
    experiment = metadata.parse_experiment_plugin_data(config.metadata.plugin_data.content)
    assert [column.name for column in experiment.hparam_infos] == ["x", "y", "epochs"]
    tags = {value.tag: value for value in summaries(Path("out/logs/x=3,y=0.3,epochs=9"))}
    content = tags[metadata.SESSION_START_INFO_TAG].metadata.plugin_data.content
    logged = metadata.parse_session_start_info_plugin_data(content).hparams
    assert {name: value.number_value for name, value in logged.items()} == BEST | {"epochs": 9}
    score = tags[experiment.metric_infos[0].name.tag].tensor
    assert make_ndarray(score) == pytest.approx(result.score)


@given(st.lists(st.integers(), min_size=1), st.sampled_from([",", " , ", ",,"]))
def test_choices_read_the_same_as_text_or_a_list(numbers, comma):
    text = comma.join(map(str, numbers))
    assert choices("x", text, int, []) == choices("x", numbers, int, []) == sorted(set(numbers))


@pytest.mark.parametrize("text", ["", "5-25", "5.5", "five", []])
def test_other_choices_are_refused(text):
    with pytest.raises(InputError, match="latent takes `all` or values such as 5,10, not"):
        choices("latent", text, int, [5, 10, 15])
