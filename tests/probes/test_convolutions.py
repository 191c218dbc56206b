"""The rewritten layers against stock Keras ones: outputs, and gradients to weights and inputs."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tfblm.probes.expansion import Expansion
from tfblm.probes.grid_convolution import GridConvolution, GridConvolutionTranspose
from tfblm.probes.strip_convolution import StripConvolution, StripConvolutionTranspose

GRIDS = [
    *((7, grid, (3, 15, 15), 32) for grid in [(48, 16), (32, 24), (24, 32), (16, 48)]),
    (1, (48, 16), (1, 15, 15), 32),
    (5, (64, 16), (3, 15, 15), 3),
    (4, (9, 5), (2, 4, 3), 3),
    (3, (6, 11), (3, 2, 5), 2),
    (3, (7, 7), (2, 7, 7), 2),
    (2, (13, 1), (1, 1, 1), 2),
    (2, (2, 2), (2, 1, 2), 2),
]
STRIPS = [(7, 768, 1, 4, 3), (5, 31, 4, 8, 3), (3, 8, 8, 16, 2), (1, 3, 2, 3, 1)]


def assert_same(fast, stock, run_fast, run_stock, shape):
    rng = np.random.default_rng(0)
    x = tf.constant(rng.normal(size=shape), tf.float32)
    run_fast(x)
    direction = rng.normal(size=run_stock(x).shape).astype("float32")
    stock.set_weights(fast.get_weights())
    results = []
    for layer, run in ((fast, run_fast), (stock, run_stock)):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = run(x)
        results.append([y, *tape.gradient(y, [x, *layer.weights], tf.constant(direction))])
    for ours, theirs in zip(*results, strict=True):
        assert np.abs(theirs).max() > 0
        assert np.abs(ours - theirs).max() <= 1e-4 * np.abs(theirs).max()


def map_axes(grid):
    """From stock (batch, sentences, rows, columns, filters) to feature maps."""
    return (0, 2, 3, 4, 1) if grid[0] >= grid[1] else (0, 3, 2, 4, 1)


@pytest.mark.parametrize(("sentences", "grid", "kernel", "filters"), GRIDS)
def test_grid_convolution_is_conv3d(sentences, grid, kernel, filters):
    keras.utils.set_random_seed(0)
    fast = GridConvolution(filters, kernel)
    stock = keras.layers.Conv3D(filters, kernel, activation="relu")

    def run_stock(x):
        return tf.transpose(stock(x[..., None]), map_axes(grid))

    assert_same(fast, stock, fast, run_stock, (2, sentences, *grid))


@pytest.mark.parametrize(("sentences", "grid", "kernel", "filters"), GRIDS)
def test_transposed_grid_convolution_is_conv3d_transpose(sentences, grid, kernel, filters):
    fast, stock = GridConvolutionTranspose(grid, kernel), keras.layers.Conv3DTranspose(1, kernel)
    sizes = [n - k + 1 for n, k in zip((sentences, *grid), kernel, strict=True)]

    def run_fast(x):
        return fast(tf.transpose(x, map_axes(grid)))

    assert_same(fast, stock, run_fast, lambda x: stock(x)[..., 0], (2, *sizes, filters))


@pytest.mark.parametrize(("sentences", "width", "channels", "filters", "extent"), STRIPS)
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (StripConvolution, keras.layers.Conv2D),
        (StripConvolutionTranspose, keras.layers.Conv2DTranspose),
    ],
)
def test_strip_convolutions_are_conv2d(ours, theirs, sentences, width, channels, filters, extent):
    keras.utils.set_random_seed(0)
    fast, stock = ours(filters, extent), theirs(filters, (extent, 3), activation="relu")

    def run_fast(x):
        return tf.transpose(fast(tf.transpose(x, (0, 2, 1, 3))), (0, 2, 1, 3))

    assert_same(fast, stock, run_fast, stock, (2, sentences, width, channels))


@pytest.mark.parametrize("batch_last", [False, True])
def test_expansion_is_a_dense_layer(batch_last):
    layer, x = Expansion((4, 3), batch_last), np.random.default_rng(0).normal(size=(6, 5))
    y, (kernel,) = layer(x), layer.get_weights()
    expected = np.maximum(x @ kernel[:, :-1].T + kernel[:, -1], 0).reshape(6, 4, 3)
    np.testing.assert_allclose(y, expected, atol=1e-5)
