"""The one training loop of both studies."""

from dataclasses import dataclass
from pathlib import Path
from random import Random
from unittest.mock import patch

import numpy as np

from tfblm.backend import keras
from tfblm.io.progress import progress
from tfblm.training.callbacks import Clock, KeepBest, Scalars
from tfblm.training.examples import Examples, padded
from tfblm.training.indexed import Indexed


@dataclass(frozen=True)
class Schedule:
    """With a `patience`, training stops after that many epochs without a new best."""

    epochs: int
    batch_size: int = 100
    learning_rate: float = 1e-3
    patience: int | None = None


@dataclass(frozen=True)
class Fit:
    """`best_epoch` counts from 1. It and `validation_loss` have a value for each member."""

    seconds: tuple[float, ...]
    best_epoch: np.ndarray
    validation_loss: np.ndarray


class Trainer:
    """Trains a probe with Adam, any number of times, on one compiled graph.

    The probe is a functional model with named inputs and outputs, among them a "loss" for each
    example, (batch,). An ensemble trains as one probe: its loss and the examples' "weight" are
    (batch, members), and all its weights have the members as their first axis.
    """

    def __init__(self, probe: keras.Model, table: np.ndarray, schedule: Schedule) -> None:
        self.probe = probe
        self.schedule = schedule
        kind = Indexed
        if keras.backend.backend() == "tensorflow":
            from tfblm.training.blocks import Looped as kind
        self._model = kind(probe, table)
        optimizer = keras.optimizers.Adam(schedule.learning_rate, epsilon=1e-8)
        optimizer.build(self._model.trainable_weights)
        self._model.compile(optimizer, jit_compile=True)

    def fit(
        self,
        train: Examples,
        validation: Examples,
        *,
        seed: int,
        logs: Path | None = None,
        label: str = "Training",
    ) -> Fit:
        """Train from new random weights, and leave those of the best epoch in the probe."""
        self._restart(seed)
        train, size = padded(train, self.schedule.batch_size)
        validation, validation_size = padded(validation, self.schedule.batch_size)
        best = KeepBest(self.schedule.patience, label)
        with progress(label, self.schedule.epochs, "epochs") as advance:
            clock = Clock(advance)
            self._model.fit(
                self._model.feed(train, size, seed),
                validation_data=(self._model.feed(validation, validation_size),),
                batch_size=size,
                validation_batch_size=validation_size,
                shuffle=keras.backend.backend() != "tensorflow",
                epochs=self.schedule.epochs,
                callbacks=[best, *([Scalars(logs)] if logs else []), clock],
                verbose=0,
            )
        return Fit(tuple(np.diff(clock.times).tolist()), best.epoch + 1, best.loss)

    def set_table(self, table: np.ndarray) -> None:
        """Other vectors, of the same shape."""
        self._model.table.assign(self._model.on_device(table))

    def predict(self, examples: Examples) -> dict[str, np.ndarray]:
        """Each of the probe's outputs, with a row for each example."""
        count = len(next(iter(examples.values())))
        filled, size = padded(examples, self.schedule.batch_size)
        parts = [
            self._model.predict_on_batch({k: v[start : start + size] for k, v in filled.items()})
            for start in range(0, count, size)
        ]
        return {name: np.concatenate([p[name] for p in parts])[:count] for name in parts[0]}

    def _restart(self, seed: int) -> None:
        keras.utils.set_random_seed(seed)
        # Keras draws its initialisers' seeds from Python's shared generator. Other threads, such
        # as a Dask worker's, draw from that too, so it gets one of its own meanwhile.
        with patch("keras.src.random.seed_generator.python_random", Random(seed), create=True):
            fresh = keras.models.clone_model(self.probe)
        # Other weights may hold preprocessing that the caller has set, so they stay.
        kept = {id(weight) for weight in self.probe.non_trainable_weights}
        for variable, value in zip(self.probe.variables, fresh.variables, strict=True):
            if id(variable) not in kept:
                variable.assign(value)
        optimizer = self._model.optimizer
        for variable in optimizer.variables:
            variable.assign(keras.ops.zeros(variable.shape, variable.dtype))
        optimizer.learning_rate = self.schedule.learning_rate
