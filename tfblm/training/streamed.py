"""Under JAX, the device is given an epoch's steps before the callbacks look at the one before.

Keras's `fit` waits for the device several times an epoch, and spends three times as long in Python.
"""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

import numpy as np

from tfblm.backend import jax, keras
from tfblm.training.examples import Examples, padded
from tfblm.training.indexed import Indexed

Arrays = list[Any]
State = tuple[Arrays, Arrays, Arrays]
"""The trainable variables' values, the others' with None for the table, and the optimiser's."""

_copied = jax.jit(lambda arrays: jax.tree.map(jax.numpy.copy, arrays))


class Streamed(Indexed):
    """It takes the steps that Keras's `fit` would, on the same batches."""

    def __init__(self, probe: keras.Model, table: np.ndarray) -> None:
        super().__init__(probe, table)
        self._compiled_step = jax.jit(self._step, static_argnums=0, donate_argnums=1)

    def fit_examples(
        self,
        train: Examples,
        validation: Examples,
        batch_size: int,
        epochs: int,
        seed: int,
        callbacks: list[keras.callbacks.Callback],
    ) -> None:
        watchers = keras.callbacks.CallbackList(callbacks, model=self)
        variables = [*self.trainable_variables, *self.non_trainable_variables]
        variables += self.metrics_variables
        started = self._epochs(padded(train, batch_size), padded(validation, batch_size), epochs)
        watchers.on_train_begin()
        # Taken in pairs, so that the next epoch has always been started.
        for epoch, ((values, logs), _) in enumerate(pairwise(chain(started, [([], {})]))):
            for variable, value in zip(variables, values, strict=True):
                if variable is not self.table:
                    variable.assign(value)
            watchers.on_epoch_end(epoch, jax.device_get(logs))
            if self.stop_training:
                break
        watchers.on_train_end()

    def _epochs(
        self, train: tuple[Examples, int], validation: tuple[Examples, int], epochs: int
    ) -> Iterator[Any]:
        """Starts each epoch, and gives the variables' values and the logs that it will end with."""
        groups = (self.trainable_variables, self.non_trainable_variables, self.optimizer.variables)
        state = _copied(tuple([None if v is self.table else v.value for v in g] for g in groups))
        self.reset_metrics()
        zeros = [variable.value for variable in self.metrics_variables]
        for epoch in range(1, epochs + 1):
            logs: dict[str, Any] = {}
            for training, (examples, size) in ((True, train), (False, validation)):
                count, sums = len(examples["weight"]), zeros
                order = (
                    np.random.default_rng(epoch).permutation(count) if training else range(count)
                )
                for rows in np.reshape(order, (-1, size)):
                    batch = {name: array[rows] for name, array in examples.items()}
                    means, state, sums = self._compiled_step(
                        training, state, sums, self.table.value, batch
                    )
                logs |= {name if training else f"val_{name}": x for name, x in means.items()}
            # The next step overwrites the state.
            yield [*_copied(state[0] + state[1]), *sums], logs

    def _step(
        self, training: bool, state: State, sums: Arrays, table: Any, batch: Examples
    ) -> tuple[dict[str, Any], State, Arrays]:
        weights, fixed, moments = state
        others = [table if value is None else value for value in fixed]
        if training:
            means, updated = self.train_step((weights, others, moments, sums), batch)
            weights, others, moments, sums = updated
        else:
            means, (weights, others, sums) = self.test_step((weights, others, sums), batch)
        fixed = [None if old is None else new for old, new in zip(fixed, others, strict=True)]
        return means, (weights, fixed, moments), sums
