"""Initial and constant weights that the probes' layers share."""

from typing import Any

import keras
import numpy as np


def uniform(fan_in: int) -> keras.initializers.Initializer:
    """PyTorch's default, with which the published probes were trained."""
    return keras.initializers.RandomUniform(-(fan_in**-0.5), fan_in**-0.5)


def dense_layer(fan_in: int, units: int, activation: str | None = "relu") -> keras.Layer:
    return keras.layers.Dense(
        units, activation, kernel_initializer=uniform(fan_in), bias_initializer=uniform(fan_in)
    )


def dense(x: Any, units: int, activation: str | None = "relu") -> Any:
    """Apply a new dense layer to the last axis."""
    return dense_layer(x.shape[-1], units, activation)(x)


def band(size: int, extent: int) -> np.ndarray:
    """(extent, size, size - extent + 1): 1 where a kernel's offset takes an input to an output."""
    outputs = size - extent + 1
    return np.stack([np.eye(size, outputs, -offset, "float32") for offset in range(extent)])
