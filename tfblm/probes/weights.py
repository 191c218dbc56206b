"""PyTorch's default initial weights, with which the published probes were trained."""

from typing import Any

import keras


def uniform(fan_in: int) -> keras.initializers.Initializer:
    return keras.initializers.RandomUniform(-(fan_in**-0.5), fan_in**-0.5)


def dense(x: Any, units: int, activation: str | None = "relu") -> Any:
    """Apply a new dense layer to the last axis."""
    fan_in = x.shape[-1]
    return keras.layers.Dense(
        units, activation, kernel_initializer=uniform(fan_in), bias_initializer=uniform(fan_in)
    )(x)
