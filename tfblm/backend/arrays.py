"""Tables of vectors that NumPy and TensorFlow can share, since they are the bulk of a study."""

from math import prod
from typing import Any

import numpy as np

_ALIGNMENT = 64
"""TensorFlow works in another library's memory only if that starts at a multiple of this."""


def new_table(*shape: int) -> np.ndarray:
    """float32 zeros. Rows that are never written take no memory."""
    room = np.zeros(prod(shape) + _ALIGNMENT // 4, np.float32)
    return room[-room.ctypes.data % _ALIGNMENT // 4 :][: prod(shape)].reshape(shape)


def shareable(table: np.ndarray) -> np.ndarray:
    """The table itself if it is laid out as `new_table` does it, or else such a copy."""
    if table.dtype == np.float32 and table.flags.carray and not table.ctypes.data % _ALIGNMENT:
        return table
    copy = new_table(*table.shape)
    copy[:] = table
    return copy


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each vector at a length of 1. Zeros stay zeros."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def to_tensor(table: np.ndarray) -> Any:
    """A float32 tensor in the table's own memory. TensorFlow's conversion would copy it twice."""
    from tfblm.backend import tensorflow as tf

    return tf.experimental.dlpack.from_dlpack(shareable(table).__dlpack__())
