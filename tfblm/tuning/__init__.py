"""Searching for a probe's settings with keras-tuner."""

from typing import Any


def __getattr__(name: str) -> Any:
    """`keras_tuner`, imported after Keras so that TensorFlow starts without its noise."""
    if name != "keras_tuner":
        raise AttributeError(name)
    from tfblm.backend import keras  # noqa: F401

    import keras_tuner  # isort: skip

    return keras_tuner
