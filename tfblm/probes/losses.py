"""Layers that score candidates and give a loss for each problem.

`truth`, (batch, candidates), is 1 for the right candidate, 0 for a wrong one and -1 for padding.
"""

from typing import Any

import keras
from keras import ops


def _dot(answer: Any, candidates: Any) -> Any:
    return ops.matmul(candidates, answer[:, :, None])[:, :, 0]


def _length(x: Any) -> Any:
    # A ReLU can leave an answer at zero, where the root has no gradient.
    return ops.sqrt(ops.maximum(ops.sum(ops.square(x), axis=-1), 1e-16))


@keras.saving.register_keras_serializable("tfblm")
class Similarity(keras.layers.Layer):
    """(batch, width), (batch, candidates, width) -> (batch, candidates): cosine or dot product."""

    def __init__(self, cosine: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cosine = cosine

    def call(self, answer: Any, candidates: Any) -> Any:
        dot = _dot(answer, candidates)
        return dot / (_length(answer)[:, None] * _length(candidates)) if self.cosine else dot

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"cosine": self.cosine}


@keras.saving.register_keras_serializable("tfblm")
class MaxMargin(keras.layers.Layer):
    """The hinge with margin 1 between the right candidate and each wrong one: its mean or sum."""

    def __init__(self, mean: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mean = mean

    def call(self, scores: Any, truth: Any) -> Any:
        right = ops.sum(ops.where(truth > 0, scores, 0.0), axis=-1, keepdims=True)
        wrong = ops.cast(ops.equal(truth, 0), scores.dtype)
        total = ops.sum(ops.relu(1 - right + scores) * wrong, axis=-1)
        return total / ops.sum(wrong, axis=-1) if self.mean else total

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"mean": self.mean}


@keras.saving.register_keras_serializable("tfblm")
class CrossEntropy(keras.layers.Layer):
    """Of the right candidate, under a softmax over the scores."""

    def call(self, scores: Any, truth: Any) -> Any:
        shares = ops.log_softmax(ops.where(truth < 0, -1e9, scores))
        return -ops.sum(ops.where(truth > 0, shares, 0.0), axis=-1)


@keras.saving.register_keras_serializable("tfblm")
class KLDivergence(keras.layers.Layer):
    """From a diagonal Gaussian, given as (batch, latent) twice, to the standard one."""

    def call(self, mean: Any, log_variance: Any) -> Any:
        return ops.sum(ops.square(mean) + ops.exp(log_variance) - log_variance - 1, axis=-1) / 2


@keras.saving.register_keras_serializable("tfblm")
class Reconstruction(keras.layers.Layer):
    """The summed squared error of the sigmoids, or else the plain mean squared error."""

    def __init__(self, sigmoid: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sigmoid = sigmoid

    def call(self, context: Any, rebuilt: Any) -> Any:
        if self.sigmoid:
            return ops.sum(ops.square(ops.sigmoid(context) - ops.sigmoid(rebuilt)), axis=(1, 2))
        return ops.mean(ops.square(context - rebuilt), axis=(1, 2))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"sigmoid": self.sigmoid}


@keras.saving.register_keras_serializable("tfblm")
class Accuracy(keras.layers.Layer):
    """The right candidate's share of the best score, for watching a run."""

    def call(self, scores: Any, truth: Any) -> Any:
        scores = ops.where(truth < 0, float("-inf"), scores)
        best = ops.cast(scores >= ops.max(scores, axis=-1, keepdims=True), scores.dtype)
        return ops.sum(best * truth, axis=-1) / ops.sum(best, axis=-1)
