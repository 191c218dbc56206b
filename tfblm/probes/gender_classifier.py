"""The gender classifier: one hidden layer, with a copy for each fold so that all train at once."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from tfblm.probes.weights import next_seed


class MemberDense(layers.Layer):
    """(batch, members, width) -> (batch, members, units), with each member's own weights."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, shape: tuple[int, ...]) -> None:
        _, members, width = shape
        # Keras's Glorot initialiser would count the members into the fan, and start too small.
        limit = (6 / (width + self.units)) ** 0.5
        glorot = keras.initializers.RandomUniform(-limit, limit, next_seed())
        self.kernel = self.add_weight((members, width, self.units), glorot)
        self.bias = self.add_weight((members, self.units), "zeros")

    def call(self, x: Any) -> Any:
        return ops.swapaxes(ops.matmul(ops.swapaxes(x, 0, 1), self.kernel), 0, 1) + self.bias

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}


class MemberScaling(layers.Layer):
    """Standardises (batch, members, width) by a centre and a scale that are set, not trained."""

    def build(self, shape: tuple[int, ...]) -> None:
        self.centre = self.add_weight(shape[1:], "zeros", trainable=False)
        self.scale = self.add_weight(shape[1:], "ones", trainable=False)

    def call(self, x: Any) -> Any:
        return (x - self.centre) * self.scale


def gender_classifier(
    members: int, width: int, hidden: int, classes: int, floor: float
) -> keras.Model:
    """Takes "vector", (batch, members, width) of unit length, and "gender", (batch, members).

    Gives "log_probabilities", (batch, members, classes), and each example's "accuracy" and
    "loss", which is never below the `floor`.
    """
    vector = keras.Input((members, width), name="vector")
    gender = keras.Input((members,), dtype="int32", name="gender")
    x = MemberScaling(name="scaling")(vector)
    x = ops.relu(MemberDense(hidden, name="hidden")(x))
    log_probabilities = ops.log_softmax(MemberDense(classes, name="classes")(x))
    cross_entropy = -ops.sum(log_probabilities * ops.one_hot(gender, classes), axis=-1)
    outputs = {
        "log_probabilities": log_probabilities,
        "loss": ops.maximum(cross_entropy, floor),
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
