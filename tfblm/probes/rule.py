"""A probe that reads each sentence's grammatical form, and learns the rule between the forms.

A fixed linear map, found by `tfblm.blm.subspace`, takes every sentence to a few directions that
its words hardly move. One small network turns those into a code, wherever the sentence stands.
A second predicts the answer's code from the context's, and a candidate scores by its distance.
Inputs and outputs are those of the published probes, and "codes", (batch, candidates, code).
"""

from typing import Any

import keras
from keras import layers, ops

from tfblm.probes.design import DIRECTIONS, Design
from tfblm.probes.losses import Accuracy, CrossEntropy
from tfblm.probes.published import problem_inputs
from tfblm.probes.weights import dense, dense_layer, next_seed

_CODE = 16
_HIDDEN = 128
# Along each direction, the training families' words move a sentence by about 1.
_SCALE = 4.0
_OWN_NOISE = 1.2
_SHARED_NOISE = 0.8


@keras.saving.register_keras_serializable("tfblm")
class Projection(layers.Layer):
    """(..., width) -> (..., DIRECTIONS). Its centre and matrix are set, not trained."""

    def build(self, shape: tuple[int, ...]) -> None:
        self.centre = self.add_weight((shape[-1],), "zeros", trainable=False)
        self.matrix = self.add_weight((shape[-1], DIRECTIONS), "glorot_uniform", trainable=False)

    def call(self, vectors: Any) -> Any:
        return ops.matmul(vectors - self.centre, self.matrix)


@keras.saving.register_keras_serializable("tfblm")
class OtherWords(layers.Layer):
    """In training, noise that stands for unseen words: each sentence's own, and the problem's.

    The projection was fitted to the training families, so they lie far tighter than new ones will.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed = keras.random.SeedGenerator(next_seed())

    def call(self, context: Any, candidates: Any, training: bool = False) -> tuple[Any, Any]:
        if not training:
            return context, candidates

        def noise(like: Any, size: float) -> Any:
            return size * keras.random.normal(ops.shape(like), seed=self.seed)

        shared = noise(context[:, :1], _SHARED_NOISE)
        return tuple(x + shared + noise(x, _OWN_NOISE) for x in (context, candidates))


def rule(design: Design) -> keras.Model:
    """The layers "projection" and "solver". The solver alone trains, on projected vectors."""
    inputs = problem_inputs(design.sentences, design.views * design.width)
    project = Projection(name="projection")
    projected = {name: project(inputs[name]) for name in ("context", "candidates")}
    return keras.Model(inputs, _solver(design.sentences)(inputs | projected))


def _solver(sentences: int) -> keras.Model:
    inputs = problem_inputs(sentences, DIRECTIONS)
    context, candidates = OtherWords()(inputs["context"], inputs["candidates"])
    hidden, code = dense_layer(DIRECTIONS, _HIDDEN), dense_layer(_HIDDEN, _CODE, None)
    given, offered = (code(hidden(x / _SCALE)) for x in (context, candidates))
    answer = dense(dense(layers.Flatten()(given), _HIDDEN), _CODE, None)
    scores = -ops.mean(ops.square(ops.expand_dims(answer, 1) - offered), axis=-1)
    outputs = {
        "scores": scores,
        "latent": answer,
        "codes": offered,
        "loss": CrossEntropy()(scores * _CODE, inputs["truth"]),
        "accuracy": Accuracy()(scores, inputs["truth"]),
    }
    return keras.Model(inputs, outputs, name="solver")
