"""The BLM study: from problems to trained probes, scores and a run folder."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

import numpy as np

from tfblm.blm.boards import log_run
from tfblm.blm.experiment import Experiment, prepare
from tfblm.blm.predictions import COLUMNS, prediction_rows
from tfblm.blm.scores import Score, Scored, summarise
from tfblm.blm.settings import Settings
from tfblm.blm.worst import write_worst
from tfblm.evaluation.runs import RunFolder, new_run, save_model
from tfblm.io.files import PathLike, Paths, as_paths
from tfblm.probes.design import Grid, parse_grid

if TYPE_CHECKING:
    from tfblm.blm.fitting import Fitter


@dataclass(frozen=True)
class Result:
    """`scores` has the held-out part first, and then each other test set.

    `split` is "given" where the data came with a test part. `held_out` is what a test part holds
    out: "families", "answer sets", "problems" or "given". `train_size` counts training and
    validation problems together, in the first run. `seconds_per_epoch` is the median.
    """

    run: Path
    probe: str
    parameters: int
    seconds_per_epoch: float
    split: str
    held_out: str
    train_size: int
    merged_candidates: int
    best_epochs: tuple[int, ...]
    scores: tuple[Score, ...]


@dataclass(frozen=True)
class Trained:
    """What one run leaves besides its files. `scores` is (problems, candidates) by test set."""

    scores: list[np.ndarray]
    seconds: tuple[float, ...]
    best_epoch: int
    parameters: int


def run(data: PathLike | None = None, *, out: PathLike | None = None, **options: Any) -> Result:
    """Train a probe on BLM problems and score it. With no `data`, use the built-in French set.

    `options` are the fields of `Settings`, which are the command's options. `grid` may be given
    as "48x16", and `test` as one path or several.
    """
    settings = settings_from(data, **options)
    with new_run(out, settings.probe) as folder:
        experiment = prepare(settings, folder.path)
        return conduct(experiment, experiment.embed(), folder)


def settings_from(
    data: PathLike | None = None,
    test: Paths = (),
    grid: str | Grid | None = None,
    **options: Any,
) -> Settings:
    return Settings(
        data=None if data is None else Path(data),
        test=tuple(as_paths(test)),
        grid=parse_grid(grid) if isinstance(grid, str) else grid and (grid[0], grid[1]),
        **options,
    )


def conduct(experiment: Experiment, table: np.ndarray, folder: RunFolder) -> Result:
    """Train every run, then the controls, and finish the folder."""
    from tfblm.blm.controls import run_controls
    from tfblm.blm.fitting import Fitter

    fitter = Fitter(experiment, table)
    runs = [train(fitter, number, folder) for number in range(experiment.settings.runs)]
    return evaluate(experiment, runs, run_controls(fitter), folder)


def train(fitter: "Fitter", number: int, folder: RunFolder) -> Trained:
    """Train the run of this `number`, from 0, and put its weights and logs in the folder."""
    name, problems = f"run-{number + 1}", fitter.experiment.problems
    fit = fitter.fit(number, problems, folder.logs(name), "Run")
    save_model(fitter.probe, folder.weights(name))
    scores = fitter.scores(number, problems)
    log_run(fitter, number, scores, int(fit.best_epoch), folder.logs(name))
    return Trained(
        scores=scores,
        seconds=fit.seconds,
        best_epoch=int(fit.best_epoch),
        parameters=sum(int(np.prod(weight.shape)) for weight in fitter.probe.trainable_weights),
    )


def evaluate(
    experiment: Experiment, runs: Sequence[Trained], controls: dict[str, Scored], folder: RunFolder
) -> Result:
    """Write the predictions and run.json beside the runs' weights. This needs no Keras."""
    settings, scored = experiment.settings, [run.scores for run in runs]
    folder.write_predictions(COLUMNS, prediction_rows(experiment, scored))
    write_worst(experiment, scored, folder.path)
    result = Result(
        run=folder.path,
        probe=settings.probe,
        parameters=runs[0].parameters,
        seconds_per_epoch=median(seconds for run in runs for seconds in run.seconds),
        split="given" if experiment.held_out == "given" else settings.split,
        held_out=experiment.held_out,
        train_size=len(experiment.splits[0].seen),
        merged_candidates=int(experiment.problems.merged.sum()),
        best_epochs=tuple(run.best_epoch for run in runs),
        scores=summarise(experiment, scored, controls),
    )
    resolved = {
        "design": experiment.design,
        "views": experiment.views,
        "encoder_identity": experiment.encoder.identity,
    }
    folder.finish("blm", asdict(settings) | resolved, experiment.files, result)
    return result
