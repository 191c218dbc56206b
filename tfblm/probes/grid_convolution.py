"""3D convolutions over a sequence of grids, as a few large matrix products.

A kernel that nearly fills the grid is the worst case for stock convolutions. Here the grid's
longer axis is convolved through a discrete Fourier transform, its shorter axis is folded into
the channels by a banded matrix, and only the sentences are cut into patches.

Inside a layer, grids keep their shorter axis last, so that they are reordered in whole lines.
Feature maps are (batch, longer axis, shorter axis, filters, sentences): the layers beside them
are dense and take any order, and with this one XLA folds the transposes into their products.

Axes: b batch, s sentences, l the longer axis, w the shorter and v what is left of it, c filters,
f frequencies, p and q the real and imaginary parts. Capitals are the kernel's extents. In the
largest product, o is p * v * c, k is q * S * w, and n is s * b.
"""

from math import prod
from typing import Any

import keras
import numpy as np
from keras import ops

from tfblm.probes.weights import band, uniform


def _fourier(size: int, extent: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A real transform (f * p, l), its inverse's valid part (f * p, l'), and `turns`.

    A shift by one tap turns each frequency's two parts by an angle: `turns` is (f, p, q, L).
    """
    angle = 2 * np.pi * np.outer(np.arange((size + 1) // 2), np.arange(size)) / size
    cos, sin = np.cos(angle), np.sin(angle)
    waves = np.stack([cos, sin], axis=1)
    turns = np.array([[cos, sin], [-sin, cos]]).transpose(2, 0, 1, 3)
    if size % 2 == 0:
        # The lowest and the highest frequency are both real, so they share a place.
        waves[0, 1] = turns[0, 1, 1] = (-1.0) ** np.arange(size)
    inverse = waves * 2 / size
    inverse[0] /= 2
    return (
        waves.reshape(-1, size).astype("float32"),
        inverse.reshape(-1, size)[:, : size - extent + 1].astype("float32"),
        turns[..., :extent].astype("float32"),
    )


def _patches(x: Any, extent: int) -> Any:
    """(f, q, s, b, w) -> (f, s - S + 1, b, q * S, w): each run of `extent` sentences."""
    steps = x.shape[2] - extent + 1
    return ops.stack([x[:, q, S : S + steps] for q in range(2) for S in range(extent)], axis=3)


@ops.custom_gradient
def _overlapped(x: Any) -> Any:
    """The transpose of `_patches`, from (f, s, b, q, S, w).

    Its gradient is given, since the automatic one pads each of the many slices.
    """
    frequencies, steps, _, _, extent, short = x.shape
    sums = [
        sum(x[:, s - S, :, q, S] for S in range(extent) if 0 <= s - S < steps)
        for q in range(2)
        for s in range(steps + extent - 1)
    ]

    def gradient(*given: Any, upstream: Any = None) -> Any:
        # Keras's back ends differ in how they pass it.
        grids = given[0] if upstream is None else upstream
        return ops.reshape(_patches(grids, extent), ops.shape(x))

    shape = (frequencies, 2, steps + extent - 1, -1, short)
    return ops.reshape(ops.stack(sums, axis=1), shape), gradient


class _Spectral(keras.layers.Layer):
    """The factors of a convolution, whose transposes are those of the transposed convolution."""

    def __init__(self, kernel_size: tuple[int, int, int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel_size = tuple(kernel_size)

    def _prepare(self, grid: tuple[int, ...], filters: int, biases: int) -> None:
        initializer = uniform(prod(self.kernel_size))
        self.kernel = self.add_weight((*self.kernel_size, 1, filters), initializer)
        self.bias = self.add_weight((biases,), initializer)
        long, short = (0, 1) if grid[0] >= grid[1] else (1, 0)
        self.grid_axes = "wl" if long else "lw"
        self.analysis, self.synthesis, self.turns = _fourier(grid[long], self.kernel_size[1 + long])
        self.band = band(grid[short], self.kernel_size[1 + short])

    def _spectra(self) -> Any:
        """The kernel at each frequency: (f, p * v * c, q * S * w)."""
        kernel = self.kernel[..., 0, :]
        banded = ops.einsum(f"S{self.grid_axes.upper()}c,Wwv->LvcSw", kernel, self.band)
        taps, maps = banded.shape[0], prod(banded.shape[1:3])
        banded = ops.reshape(banded, (taps, -1))
        # Joining the two values of q is cheaper than transposing one product.
        halves = [ops.matmul(self.turns[:, :, q].reshape(-1, taps), banded) for q in range(2)]
        shape = (len(self.turns), 2 * maps, -1)
        return ops.concatenate([ops.reshape(half, shape) for half in halves], axis=-1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"kernel_size": self.kernel_size}


@keras.saving.register_keras_serializable("tfblm")
class GridConvolution(_Spectral):
    """`Conv3D` with one input channel and no padding, and a ReLU.

    (batch, sentences, rows, columns) -> feature maps.
    """

    def __init__(self, filters: int, kernel_size: tuple[int, int, int], **kwargs: Any) -> None:
        super().__init__(kernel_size, **kwargs)
        self.filters = filters

    def build(self, shape: tuple[int, ...]) -> None:
        self._prepare(shape[2:], self.filters, self.filters)

    def call(self, grids: Any) -> Any:
        sizes = self.compute_output_shape(grids.shape)[1:]
        extent = self.kernel_size[0]
        (parts, long), short = self.analysis.shape, self.band.shape[1]

        x = ops.einsum(f"bs{self.grid_axes}->lsbw", grids)
        x = ops.matmul(self.analysis, ops.reshape(x, (long, -1)))
        x = ops.reshape(x, (parts // 2, 2, grids.shape[1], -1, short))
        x = _patches(x, extent)
        x = ops.reshape(x, (parts // 2, -1, 2 * extent * short))
        x = ops.einsum("fok,fnk->fon", self._spectra(), x)
        x = ops.matmul(self.synthesis.T, ops.reshape(x, (parts, -1)))
        x = ops.reshape(x, (prod(sizes), -1))
        x = ops.relu(x + ops.reshape(ops.broadcast_to(self.bias[:, None], sizes), (-1, 1)))
        return ops.reshape(ops.transpose(x), (-1, *sizes))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        steps, *grid = (n - k + 1 for n, k in zip(shape[1:], self.kernel_size, strict=True))
        return (shape[0], *(grid if shape[2] >= shape[3] else grid[::-1]), self.filters, steps)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"filters": self.filters}


@keras.saving.register_keras_serializable("tfblm")
class GridConvolutionTranspose(_Spectral):
    """`Conv3DTranspose` with one output channel and no padding.

    Feature maps -> (batch, sentences, rows, columns), where `grid` is (rows, columns).
    """

    def __init__(
        self, grid: tuple[int, int], kernel_size: tuple[int, int, int], **kwargs: Any
    ) -> None:
        super().__init__(kernel_size, **kwargs)
        self.grid = tuple(grid)

    def build(self, shape: tuple[int, ...]) -> None:
        self._prepare(self.grid, shape[3], 1)

    def call(self, maps: Any) -> Any:
        sizes = maps.shape[1:]
        extent, steps = self.kernel_size[0], sizes[-1]
        (parts, long), short = self.analysis.shape, self.band.shape[1]

        x = ops.transpose(ops.reshape(maps, (-1, prod(sizes))))
        x = ops.matmul(self.synthesis, ops.reshape(x, (sizes[0], -1)))
        x = ops.reshape(x, (parts // 2, 2 * prod(sizes[1:3]), -1))
        x = ops.einsum("fon,fok->fnk", x, self._spectra())
        x = ops.reshape(x, (parts // 2, steps, -1, 2, extent, short))
        x = _overlapped(x)
        x = ops.matmul(self.analysis.T, ops.reshape(x, (parts, -1)))
        x = ops.reshape(x + self.bias, (long, steps + extent - 1, -1, short))
        return ops.einsum(f"lsbw->bs{self.grid_axes}", x)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (shape[0], shape[4] + self.kernel_size[0] - 1, *self.grid)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"grid": self.grid}
