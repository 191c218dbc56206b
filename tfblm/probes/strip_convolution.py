"""2D convolutions over a stack of flat embeddings, as one matrix product each.

With so few channels, stock convolutions spend their time moving memory. Here the sentences are
folded into the channels by a banded matrix, and the embedding's positions are taken in pairs: a
kernel three wide makes one pair of outputs from two neighbouring pairs of inputs.

Tensors are (batch, width, sentences, channels).
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfblm.probes.weights import band, next_seed, uniform


class _Paired(keras.layers.Layer):
    """The kernel spans `extent` sentences and three positions. A ReLU follows."""

    def __init__(self, filters: int, extent: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters, self.extent = filters, extent

    def _prepare(self, sentences: int, channels: tuple[int, int]) -> None:
        initializer = uniform(self.extent * 3 * channels[0])
        self.kernel = self.add_weight((self.extent, 3, *channels), initializer)
        # With so few channels, a negative bias can shut every ReLU for good: under PyTorch's
        # default, about one 1D VAE in three never leaves chance. A lone channel starts wide open.
        bias: Any = "ones"
        if self.filters > 1:
            bias = keras.initializers.RandomUniform(0, initializer.maxval, next_seed())
        self.bias = self.add_weight((self.filters,), bias)
        self.band = band(sentences, self.extent)

    def _matrix(self) -> Any:
        """From four positions to two."""
        matrix = ops.einsum("SWio,Sst,Wwv->wsivto", self.kernel, self.band, band(4, 3))
        return ops.reshape(matrix, (4 * self.band.shape[1] * self.kernel.shape[2], -1))

    @staticmethod
    def _pairs(x: Any) -> Any:
        _, width, sentences, channels = x.shape
        x = ops.pad(x, ((0, 0), (0, width % 2), (0, 0), (0, 0)))
        return ops.reshape(x, (-1, (width + 1) // 2, 2 * sentences * channels))

    def _finish(self, x: Any, shape: tuple[int, ...]) -> Any:
        _, width, sentences, filters = self.compute_output_shape(shape)
        # XLA would merge the gradient of a plain `tile` into one slow sum over a short last axis.
        tiling = np.tile(np.eye(filters, dtype="float32"), 2 * sentences)
        x = ops.relu(x + ops.matmul(self.bias[None], tiling))
        return ops.reshape(x, (-1, width + width % 2, sentences, filters))[:, :width]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"filters": self.filters, "extent": self.extent}


@keras.saving.register_keras_serializable("tfblm")
class StripConvolution(_Paired):
    """`Conv2D` with no padding."""

    def build(self, shape: tuple[int, ...]) -> None:
        self._prepare(shape[2], (shape[3], self.filters))

    def call(self, strips: Any) -> Any:
        x = self._pairs(strips)
        x = ops.matmul(ops.concatenate([x[:, :-1], x[:, 1:]], axis=-1), self._matrix())
        return self._finish(x, strips.shape)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (shape[0], shape[1] - 2, shape[2] - self.extent + 1, self.filters)


@keras.saving.register_keras_serializable("tfblm")
class StripConvolutionTranspose(_Paired):
    """`Conv2DTranspose` with no padding."""

    def build(self, shape: tuple[int, ...]) -> None:
        self._prepare(shape[2] + self.extent - 1, (self.filters, shape[3]))

    def call(self, strips: Any) -> Any:
        x = ops.matmul(self._pairs(strips), ops.transpose(self._matrix()))
        near, far = ops.split(x, 2, axis=-1)
        x = ops.pad(near, ((0, 0), (0, 1), (0, 0))) + ops.pad(far, ((0, 0), (1, 0), (0, 0)))
        return self._finish(x, strips.shape)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (shape[0], shape[1] + 2, shape[2] + self.extent - 1, self.filters)
