"""From a small latent to feature maps."""

from math import prod
from typing import Any

import keras
from keras import ops

from tfblm.probes.weights import uniform


@keras.saving.register_keras_serializable("tfblm")
class Expansion(keras.layers.Layer):
    """A dense layer with a ReLU: (batch, latent) -> (batch, *shape).

    The output is thousands of times the input's size, so every pass over it counts. The bias is
    the kernel's last column, which spares its gradient a pass. With `batch_last` the product is
    made transposed, as a grid convolution wants it.
    """

    def __init__(self, shape: tuple[int, ...], batch_last: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shape, self.batch_last = tuple(shape), batch_last

    def build(self, shape: tuple[int, int]) -> None:
        self.kernel = self.add_weight((prod(self.shape), shape[1] + 1), uniform(shape[1]))

    def call(self, latent: Any) -> Any:
        if self.batch_last:
            x = ops.pad(ops.transpose(latent), ((0, 1), (0, 0)), constant_values=1.0)
            x = ops.transpose(ops.relu(ops.matmul(self.kernel, x)))
        else:
            x = ops.pad(latent, ((0, 0), (0, 1)), constant_values=1.0)
            x = ops.relu(ops.matmul(x, ops.transpose(self.kernel)))
        return ops.reshape(x, (-1, *self.shape))

    def compute_output_shape(self, shape: tuple[int, int]) -> tuple[int, ...]:
        return (shape[0], *self.shape)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"shape": self.shape, "batch_last": self.batch_last}
