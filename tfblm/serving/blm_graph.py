"""A BLM probe's signatures."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from tfblm.backend import keras
from tfblm.backend import tensorflow as tf
from tfblm.blm.picks import TIE
from tfblm.probes.registry import PROBES
from tfblm.serving.archive import Archive, Tensors, load_probe
from tfblm.serving.manifest import VECTORS, Manifest


def blm_archive(weights: Path, probe: str, manifest: Manifest) -> Archive:
    resolve_name(f"tfblm.probes.{PROBES[probe].builder}")  # Its module registers its layers.
    trained = load_probe(weights)
    # The losses stay behind, and with them the truth and a dual VAE's second decoder.
    model = keras.Model(
        {name: trained.input[name] for name in ("context", "candidates")},
        {name: output for name, output in trained.output.items() if name in ("scores", "latent")},
    )

    def solve(context: Any, candidates: Any) -> Tensors:
        # Broadcasting would pair one context with many problems' candidates.
        problems = tf.debugging.assert_equal(
            tf.shape(context)[0], tf.shape(candidates)[0], "as many contexts as candidate lists"
        )
        with tf.control_dependencies([problems]):
            outputs = model({"context": context, "candidates": candidates}, training=False)
        return dict(outputs) | choose(outputs["scores"], candidates)

    archive, length, width = Archive(), manifest.sentences, manifest.width
    archive.add(
        VECTORS, solve, "float32", context=(None, length, width), candidates=(None, None, width)
    )
    return archive


def choose(scores: Any, candidates: Any) -> Tensors:
    """The best candidate, and how many are `tied` for best; each (batch,).

    Some releases put the right answer first, so a hash of the vectors settles a tie, not their
    order. Scores of NaN have no best, and give the choice -1.
    """
    best = scores >= tf.reduce_max(scores, axis=1, keepdims=True) - TIE
    hashes = tf.fingerprint(tf.reshape(candidates, (-1, candidates.shape[2])))
    lots = tf.reshape(tf.bitcast(hashes, tf.int64), tf.shape(scores))
    choice = tf.argmax(tf.where(best, lots, tf.int64.min), axis=1, output_type=tf.int32)
    tied = tf.reduce_sum(tf.cast(best, tf.int32), axis=1)
    return {"choice": tf.where(tied > 0, choice, -1), "tied": tied}
