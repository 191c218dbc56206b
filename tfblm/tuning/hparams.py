"""A search, as TensorBoard's HParams tab reads it."""

from pathlib import Path

from tensorboard.plugins.hparams import summary_v2 as hp

from tfblm.results.search import Trial
from tfblm.training.events import Events
from tfblm.tuning.space import Space


def log_space(folder: Path, space: Space, objective: str) -> None:
    columns = [hp.HParam(name, hp.Discrete(values)) for name, values in space.items()]
    metrics = [hp.Metric(objective), hp.Metric("parameters")]
    Events(folder).add(hp.hparams_config_pb([*columns, hp.HParam("epochs")], metrics))


def log_trial(folder: Path, trial: Trial, objective: str) -> None:
    for stale in folder.glob("events.*"):  # Of an attempt that was stopped just after this.
        stale.unlink()
    events = Events(folder)
    events.add(hp.hparams_pb(trial.values | {"epochs": trial.epochs}, trial_id=folder.name))
    if trial.score is not None:
        events.add_scalars({objective: trial.score, "parameters": trial.parameters}, trial.epochs)
