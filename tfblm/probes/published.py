"""The probes of Nastase and Merlo (2023), as functional models.

Inputs: "context", (batch, sentences, width); "candidates", (batch, candidates, width); and
"truth", which only the losses and the accuracy read. Outputs: "scores", (batch, candidates);
"loss", its terms and "accuracy", each (batch,); and for a VAE "latent", (batch, latent).
"""

from typing import Any

import keras
from keras import layers

from tfblm.probes.design import Design
from tfblm.probes.losses import Accuracy, KLDivergence, MaxMargin, Reconstruction, Similarity
from tfblm.probes.sampling import Sampling
from tfblm.probes.stacks import Grids, Strips
from tfblm.probes.weights import dense

NamedTensors = dict[str, Any]


def ffnn(design: Design) -> keras.Model:
    inputs = problem_inputs(design.sentences, design.width)
    x = layers.Flatten()(inputs["context"])
    for units in (2 * design.width, 2 * design.width, design.width):
        x = dense(x, units)
    return keras.Model(inputs, _judged(x, inputs, design))


def cnn(design: Design, grids: bool) -> keras.Model:
    inputs = problem_inputs(design.sentences, design.width)
    stack = Grids if grids else Strips
    features = layers.Flatten()(stack.encode(inputs["context"], design))
    return keras.Model(inputs, _judged(dense(features, design.width), inputs, design))


def vae(design: Design, grids: bool, dual: bool) -> keras.Model:
    """Decodes the answer from a small latent; a dual one decodes the context from it as well."""
    as_run = design.loss == "authors"
    inputs = problem_inputs(design.sentences, design.width)
    stack = Grids if grids else Strips
    features = layers.Flatten()(stack.encode(inputs["context"], design))
    mean, log_variance = keras.ops.split(dense(features, 2 * design.latent, None), 2, axis=-1)
    latent = Sampling()(mean, log_variance)

    outputs = _judged(layers.Flatten()(stack.decode(latent, 1, design)), inputs, design)
    outputs["latent"] = mean
    outputs["answer_loss"] = loss = outputs["loss"]
    if dual:
        rebuilt = stack.decode(latent, design.sentences, design)
        outputs["reconstruction_loss"] = error = Reconstruction(as_run)(inputs["context"], rebuilt)
        loss = (loss + design.alpha * error) * (0.5 if as_run else 1.0)
    outputs["kl_loss"] = divergence = KLDivergence()(mean, log_variance)
    kl_weight = design.beta * (design.latent / design.width if as_run else 1.0)
    outputs["loss"] = loss + kl_weight * divergence
    return keras.Model(inputs, outputs)


def problem_inputs(sentences: int, width: int) -> NamedTensors:
    shapes = {"context": (sentences, width), "candidates": (None, width), "truth": (None,)}
    return {name: keras.Input(shape, name=name) for name, shape in shapes.items()}


def _judged(answer: Any, inputs: NamedTensors, design: Design) -> NamedTensors:
    """Both losses predict by cosine, but the authors' code trains on the dot product."""
    as_run = design.loss == "authors"
    scores = Similarity(cosine=True)(answer, inputs["candidates"])
    trained = Similarity(cosine=False)(answer, inputs["candidates"]) if as_run else scores
    return {
        "scores": scores,
        "loss": MaxMargin(mean=as_run)(trained, inputs["truth"]),
        "accuracy": Accuracy()(scores, inputs["truth"]),
    }
