"""Examples, as `fit` takes them."""

from math import ceil
from typing import Any

import numpy as np

from tfblm.backend import keras

Examples = dict[str, np.ndarray]
"""Arrays with one row an example, by the name of the probe's input.

Integers given for a float input are rows of the table. An optional "weight" array weighs each
example's loss.
"""


def padded(examples: Examples, batch_size: int) -> tuple[Examples, int]:
    """The examples, filled up with weightless ones to equal batches, and the batches' size.

    XLA compiles once for each shape, so a short last batch would double the compile time.
    """
    count = len(next(iter(examples.values())))
    steps = ceil(count / batch_size)
    size = min(batch_size, 8 * ceil(count / steps / 8))
    rows = np.arange(steps * size) % count
    filled = {
        name: array[rows].astype("int32" if array.dtype.kind in "iu" else "float32")
        for name, array in ({"weight": np.ones(count)} | examples).items()
    }
    filled["weight"][count:] = 0
    return filled, size


def batches(examples: Examples, size: int, seed: int | None = None) -> Any:
    """A tf.data set of batches, shuffled anew each epoch if there is a seed.

    Without TensorFlow, the arrays themselves: `fit` batches and shuffles those.
    """
    if keras.backend.backend() != "tensorflow":
        return examples
    from tfblm.backend import tensorflow as tf

    dataset = tf.data.Dataset.from_tensor_slices(examples)
    if seed is not None:
        dataset = dataset.shuffle(dataset.cardinality(), seed)
    # Keras makes four iterators an epoch, and tf.data would spend 8 ms optimising each.
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    return dataset.batch(size, drop_remainder=True).with_options(options)
