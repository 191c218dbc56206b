"""One setting's validation and test scores, with no weights kept: a point of a sweep or a curve."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfblm.blm.experiment import Experiment, TestSet
from tfblm.blm.problems import Problems
from tfblm.blm.scores import Score, summarise
from tfblm.blm.settings import Settings
from tfblm.blm.study import settings_from
from tfblm.errors import InputError
from tfblm.io.files import PathLike

if TYPE_CHECKING:
    from tfblm.blm.fitting import Fitter


@dataclass(frozen=True)
class Validated:
    """`validation` is the mean of `validation_runs`, accuracies. `scores` are as in a run."""

    validation: float
    validation_runs: tuple[float, ...]
    scores: tuple[Score, ...]


def shared_settings(data: PathLike | None, options: dict[str, Any], *taken: str) -> Settings:
    """The settings that all points have. The command itself sets those that are `taken`."""
    for name in (*taken, "controls"):
        if name in options:
            raise InputError(f"{name} is an option of a single run, not of a sweep or a curve")
    return settings_from(data, **options)


def with_validation(experiment: Experiment) -> Experiment:
    """The experiment with its validation part as one more test set, the last."""
    validation = TestSet("validation", [split.validation for split in experiment.splits])
    return replace(experiment, tests=[*experiment.tests, validation])


def validate(fitter: "Fitter", problems: Problems, logs: Path, label: str) -> Validated:
    """Train and score every run. The fitter's experiment comes from `with_validation`."""
    scored = []
    for run in range(fitter.experiment.settings.runs):
        fitter.fit(run, problems, logs / f"run-{run + 1}", f"{label}, run")
        scored.append(fitter.scores(run, problems))
    *scores, validation = summarise(fitter.experiment, scored, {})
    return Validated(validation.accuracy, validation.runs, tuple(scores))
