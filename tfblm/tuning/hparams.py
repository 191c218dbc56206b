"""A search, as TensorBoard's HParams tab reads it."""

from pathlib import Path

from tensorboard.plugins.hparams import summary_v2 as hp

from tfblm.training.events import Events
from tfblm.tuning.journal import Trial
from tfblm.tuning.space import Objective, Space


def log_space(folder: Path, space: Space, objective: Objective) -> None:
    columns = [hp.HParam(name, hp.Discrete(values)) for name, values in space.items()]
    metrics = [hp.Metric(objective.name), hp.Metric("parameters")]
    Events(folder).add(hp.hparams_config_pb([*columns, hp.HParam("epochs")], metrics))


def log_trial(folder: Path, trial: Trial, objective: Objective) -> None:
    events = Events(folder)
    events.add(hp.hparams_pb(trial.values | {"epochs": trial.epochs}, trial_id=folder.name))
    if trial.score is not None:
        scalars = {objective.name: trial.score, "parameters": trial.parameters}
        events.add_scalars(scalars, trial.epochs)
