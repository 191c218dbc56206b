"""A fitted linear map as a Keras model, to save or to export."""

import keras
import numpy as np


def dense_model(kernel: np.ndarray, bias: np.ndarray, then: keras.Layer) -> keras.Model:
    """Takes "vector", (batch, width), and gives `then(vector @ kernel + bias)`."""
    vector = keras.Input(kernel.shape[:1], name="vector")
    dense = keras.layers.Dense(len(bias), kernel_initializer="zeros")
    model = keras.Model(vector, then(dense(vector)), name="classifier")
    dense.set_weights([kernel, bias])
    return model
