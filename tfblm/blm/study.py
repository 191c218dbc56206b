"""The BLM study: from problems to trained probes, scores and a run folder."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from tfblm.blm.experiment import Experiment, prepare
from tfblm.blm.predictions import COLUMNS, prediction_rows
from tfblm.blm.scores import Score, summarise
from tfblm.blm.settings import Settings
from tfblm.files import PathLike
from tfblm.probes.design import Grid, parse_grid
from tfblm.runs import RunFolder, new_run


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
    test: PathLike | Sequence[PathLike] = (),
    grid: str | Grid | None = None,
    **options: Any,
) -> Settings:
    tests = [test] if isinstance(test, str | os.PathLike) else test
    return Settings(
        data=None if data is None else Path(data),
        test=tuple(map(Path, tests)),
        grid=parse_grid(grid) if isinstance(grid, str) else grid and (grid[0], grid[1]),
        **options,
    )


def conduct(experiment: Experiment, table: np.ndarray, folder: RunFolder) -> Result:
    """Train every run, then the controls, and finish the folder."""
    from tfblm.blm.controls import run_controls
    from tfblm.blm.fitting import Fitter

    settings, problems = experiment.settings, experiment.problems
    fitter, fits, scored = Fitter(experiment, table), [], []
    for number in range(settings.runs):
        name = f"run-{number + 1}"
        fits.append(fitter.fit(number, problems, folder.logs(name), "Run"))
        fitter.probe.save(folder.weights(name))
        scored.append(fitter.scores(number, problems))
    folder.write_predictions(COLUMNS, prediction_rows(experiment, scored))
    controls = run_controls(experiment, table) if settings.controls else {}

    result = Result(
        run=folder.path,
        probe=settings.probe,
        parameters=sum(int(np.prod(weight.shape)) for weight in fitter.probe.trainable_weights),
        seconds_per_epoch=median(seconds for fit in fits for seconds in fit.seconds),
        split="given" if experiment.held_out == "given" else settings.split,
        held_out=experiment.held_out,
        train_size=len(experiment.splits[0].seen),
        merged_candidates=int(problems.merged.sum()),
        best_epochs=tuple(int(fit.best_epoch) for fit in fits),
        scores=summarise(experiment, scored, controls),
    )
    resolved = {
        "design": experiment.design,
        "views": experiment.views,
        "encoder_identity": experiment.encoder.identity,
    }
    folder.finish("blm", asdict(settings) | resolved, experiment.files, result)
    return result
