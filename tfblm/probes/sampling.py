"""The VAE's latent sample."""

from typing import Any

import keras
from keras import ops

from tfblm.probes.weights import next_seed


@keras.saving.register_keras_serializable("tfblm")
class Sampling(keras.layers.Layer):
    """A draw from a diagonal Gaussian in training; otherwise its mean, so that results repeat."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed = keras.random.SeedGenerator(next_seed())

    def call(self, mean: Any, log_variance: Any, training: bool = False) -> Any:
        if not training:
            return mean
        noise = keras.random.normal(ops.shape(mean), seed=self.seed)
        return mean + ops.exp(log_variance / 2) * noise
