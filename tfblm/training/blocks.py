"""Under TensorFlow, many batches go through one compiled loop.

Starting an XLA program takes about half a millisecond, which is most of a small probe's step.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tfblm.backend import tensorflow as tf
from tfblm.backend.arrays import to_tensor
from tfblm.training.examples import Examples
from tfblm.training.indexed import Indexed

BLOCK = 32


class Looped(Indexed):
    """Each of its steps takes a block."""

    fit_shuffles = False
    on_device = staticmethod(to_tensor)

    @staticmethod
    def feed(examples: Examples, size: int, seed: int | None = None) -> Any:
        """A tf.data set of blocks, shuffled anew each epoch if there is a seed.

        Every block has room for as many "batches", so that one compiled loop serves any number of
        examples. The first "steps" of them are real.
        """
        steps = len(examples["weight"]) // size
        rows = tf.data.Dataset.from_tensor_slices(examples)
        if seed is not None:
            rows = rows.shuffle(rows.cardinality(), seed)
        filler = tf.data.Dataset.from_tensors({name: x[:size] for name, x in examples.items()})
        batches = rows.batch(size, drop_remainder=True).concatenate(filler.repeat(-steps % BLOCK))
        real = np.arange(steps, 0, -BLOCK, dtype="int32").clip(max=BLOCK)
        blocks = {
            "batches": batches.batch(BLOCK, drop_remainder=True),
            "steps": tf.data.Dataset.from_tensor_slices(real),
        }
        # Keras makes four iterators an epoch, and tf.data would spend 8 ms optimising each.
        options = tf.data.Options()
        options.autotune.enabled = False
        options.experimental_optimization.apply_default_optimizations = False
        return tf.data.Dataset.zip(blocks).with_options(options)

    def train_step(self, block: dict[str, Any]) -> Any:
        return self._loop(super().train_step, block)

    def test_step(self, block: dict[str, Any]) -> Any:
        return self._loop(super().test_step, block)

    def _loop(self, step: Callable[[Any], Any], block: dict[str, Any]) -> Any:
        def body(number: Any) -> Any:
            step({name: x[number] for name, x in block["batches"].items()})
            return (number + 1,)

        tf.while_loop(lambda number: number < block["steps"], body, (0,))
        return self.get_metrics_result()
