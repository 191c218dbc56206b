"""A gender probe's signatures."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfblm.backend import tensorflow as tf
from tfblm.gender.alignment import Alignment
from tfblm.serving.archive import Archive, Tensors
from tfblm.serving.manifest import VECTORS, WORDS
from tfblm.serving.text_graph import Normaliser
from tfblm.serving.vocabulary import Vocabulary


def gender_archive(
    model: Any, classes: Sequence[str], alignment: Alignment | None, vocabulary: Vocabulary | None
) -> Archive:
    if alignment:
        rotation, shift = tf.Variable(alignment.rotation), tf.Variable(alignment.shift)

    def classify(vectors: Any) -> Tensors:
        # As in training, a row of zeros stands for a word that has no vector.
        known = tf.reduce_any(vectors != 0, axis=1) & tf.reduce_all(tf.math.is_finite(vectors), 1)
        if alignment:
            vectors = tf.math.l2_normalize(vectors, 1, 1e-24) @ rotation + shift
        probabilities = tf.where(known[:, None], model(vectors, training=False), 1 / len(classes))
        label = tf.where(known, tf.gather(list(classes), tf.argmax(probabilities, axis=1)), "")
        return {"probabilities": probabilities, "label": label, "known": known}

    archive = Archive()
    archive.add(VECTORS, classify, "float32", vectors=(None, model.input_shape[1]))
    if vocabulary:
        look_up = _word_vectors(archive, vocabulary)
        archive.add(WORDS, lambda words: classify(look_up(words)), "string", words=(None,))
    return archive


def _word_vectors(archive: Archive, vocabulary: Vocabulary) -> Callable[[Any], Any]:
    """As `load_vectors`: a word's own spelling, else the first that differs only in case."""
    rows, unknown = vocabulary.rows, len(vocabulary.vectors)
    first = {word.lower(): row for word, row in reversed(rows.items())}
    # Most words are in lower case, and need not be stored twice.
    others = archive.table({w: row for w, row in first.items() if rows.get(w) != row}, unknown)
    spellings, normalise = archive.table(rows, unknown), Normaliser(archive)
    vectors = tf.Variable(np.pad(vocabulary.vectors, ((0, 1), (0, 0))))

    def look_up(words: Any) -> Any:
        words = normalise(words)
        lower = tf.strings.lower(words, "utf-8")
        found = spellings.lookup(words)
        for table in (others, spellings):
            found = tf.where(found == unknown, table.lookup(lower), found)
        return tf.gather(vectors, found)

    return look_up
