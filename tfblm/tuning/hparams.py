"""A search, as TensorBoard's HParams tab reads it."""

import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams import summary_v2 as hp
from tensorboard.summary import Writer
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from tfblm.tuning.journal import Trial
from tfblm.tuning.space import Objective, Space


def log_space(folder: Path, space: Space, objective: Objective) -> None:
    columns = [hp.HParam(name, hp.Discrete(values)) for name, values in space.items()]
    metrics = [hp.Metric(objective.name), hp.Metric("parameters")]
    _write(folder, hp.hparams_config_pb([*columns, hp.HParam("epochs")], metrics))


def log_trial(folder: Path, trial: Trial, objective: Objective) -> None:
    _write(folder, hp.hparams_pb(trial.values | {"epochs": trial.epochs}, trial_id=folder.name))
    if trial.score is not None:
        writer = Writer(str(folder))
        writer.add_scalar(objective.name, trial.score, trial.epochs)
        writer.add_scalar("parameters", trial.parameters, trial.epochs)
        writer.close()


def _write(folder: Path, summary: Any) -> None:
    writer = EventFileWriter(str(folder))
    writer.add_event(Event(wall_time=time.time(), summary=summary))
    writer.close()
