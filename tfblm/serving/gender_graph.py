"""A gender probe's signatures."""

from collections.abc import Sequence
from typing import Any

from tfblm.backend import tensorflow as tf
from tfblm.gender.alignment import Alignment
from tfblm.serving.archive import Archive, Tensors
from tfblm.serving.manifest import VECTORS


def gender_archive(model: Any, classes: Sequence[str], alignment: Alignment | None) -> Archive:
    def classify(vectors: Any) -> Tensors:
        # As in training, a row of zeros stands for a word that has no vector.
        known = tf.reduce_any(vectors != 0, axis=1) & tf.reduce_all(tf.math.is_finite(vectors), 1)
        if alignment:
            vectors = tf.math.l2_normalize(vectors, 1, 1e-24) @ alignment.rotation + alignment.shift
        probabilities = tf.where(known[:, None], model(vectors, training=False), 1 / len(classes))
        label = tf.where(known, tf.gather(list(classes), tf.argmax(probabilities, axis=1)), "")
        return {"probabilities": probabilities, "label": label, "known": known}

    archive = Archive()
    archive.add(VECTORS, classify, "float32", vectors=(None, model.input_shape[1]))
    return archive
