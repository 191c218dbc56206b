"""The gender classifier: one hidden layer, with a copy for each fold so that all train at once."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

LOSS_FLOOR = 0.03
"""A noun that is right with 97% confidence teaches no more. Without a floor, a fold whose few
validation nouns are all right would grow surer of them for ever, and never stop early."""


class MemberDense(layers.Layer):
    """(batch, members, width) -> (batch, members, units), with each member's own weights."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, shape: tuple[int, ...]) -> None:
        _, members, width = shape
        # Keras's Glorot initialiser would count the members into the fan, and start too small.
        limit = (6 / (width + self.units)) ** 0.5
        glorot = keras.initializers.RandomUniform(-limit, limit)
        self.kernel = self.add_weight((members, width, self.units), glorot)
        self.bias = self.add_weight((members, self.units), "zeros")

    def call(self, x: Any) -> Any:
        return ops.swapaxes(ops.matmul(ops.swapaxes(x, 0, 1), self.kernel), 0, 1) + self.bias

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}


class MemberScaling(layers.Layer):
    """Standardises (batch, members, width) by each member's own training vectors.

    The result has a length of about 1, so that one learning rate suits every width.
    """

    def build(self, shape: tuple[int, ...]) -> None:
        self.centre = self.add_weight(shape[1:], "zeros", trainable=False)
        self.scale = self.add_weight(shape[1:], "ones", trainable=False)

    def adapt(self, vectors: np.ndarray, shares: np.ndarray) -> None:
        """`shares`, (members, rows), sums to 1 for each member over `vectors`, (rows, width)."""
        centre = shares @ vectors
        variance = np.maximum(shares @ np.square(vectors, dtype=np.float64) - centre**2, 0)
        # The floor keeps a dimension that barely varies in training from blowing up in testing.
        floor = 0.01 * variance.mean(axis=1, keepdims=True) + 1e-8
        self.centre.assign(centre)
        self.scale.assign(((variance + floor) * vectors.shape[1]) ** -0.5)

    def call(self, x: Any) -> Any:
        return (x - self.centre) * self.scale


def gender_classifier(members: int, width: int, hidden: int, classes: int) -> keras.Model:
    """Takes "vector", (batch, members, width) of unit length, and "gender", (batch, members).

    Gives "log_probabilities", (batch, members, classes), and each example's "loss" and "accuracy".
    """
    vector = keras.Input((members, width), name="vector")
    gender = keras.Input((members,), dtype="int32", name="gender")
    x = MemberScaling(name="scaling")(vector)
    x = ops.relu(MemberDense(hidden, name="hidden")(x))
    log_probabilities = ops.log_softmax(MemberDense(classes, name="classes")(x))
    cross_entropy = -ops.sum(log_probabilities * ops.one_hot(gender, classes), axis=-1)
    outputs = {
        "log_probabilities": log_probabilities,
        "loss": ops.maximum(cross_entropy, LOSS_FLOOR),
        "accuracy": ops.cast(ops.equal(ops.argmax(log_probabilities, axis=-1), gender), "float32"),
    }
    return keras.Model({"vector": vector, "gender": gender}, outputs, name="gender_folds")


def member_model(ensemble: keras.Model, member: int) -> keras.Model:
    """One member in stock layers: "vector", (batch, width) of any length -> probabilities."""
    (centre, scale), hidden, classes = (
        [np.asarray(weight)[member] for weight in ensemble.get_layer(name).get_weights()]
        for name in ("scaling", "hidden", "classes")
    )
    vector = keras.Input(centre.shape, name="vector")
    x = layers.UnitNormalization()(vector)
    x = layers.Normalization(mean=centre.tolist(), variance=(scale**-2).tolist())(x)
    for (kernel, bias), activation in ((hidden, "relu"), (classes, "softmax")):
        dense = layers.Dense(len(bias), activation, kernel_initializer="zeros")
        x = dense(x)
        dense.set_weights([kernel, bias])
    return keras.Model(vector, x, name="gender_classifier")
