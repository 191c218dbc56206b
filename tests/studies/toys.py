"""Encoders, probes and nouns such as a notebook would define."""

import zlib

import keras
import numpy as np

from tfblm.probes.losses import MaxMargin, Similarity
from tfblm.probes.published import problem_inputs

LEMMAS = ["null", "=x", "nan", "007", "<b>", *(f"n{i}" for i in range(55))]
GENDERS = ["Com", "Neut"] * 30


def hashed(texts, salt=0):
    return [np.random.default_rng([salt, zlib.crc32(t.encode())]).normal(size=12) for t in texts]


def probe_of(middle):
    """A probe that takes the context, (batch, sentences, width), through `middle()`."""

    def probe(design):
        inputs = problem_inputs(design.sentences, design.width)
        features = keras.layers.Flatten()(middle()(inputs["context"]))
        answer = keras.layers.Dense(design.width, name="answer")(features)
        scores = Similarity(cosine=True)(answer, inputs["candidates"])
        loss = MaxMargin(mean=True)(scores, inputs["truth"])
        return keras.Model(inputs, {"scores": scores, "loss": loss})

    return probe


def scaling(factor):
    return probe_of(lambda: keras.layers.Lambda(lambda x: keras.ops.tanh(factor * x)))


linear = probe_of(keras.layers.Identity)
QUICK = {"encoder": hashed, "probe": linear, "runs": 1, "epochs": 1}
