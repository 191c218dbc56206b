"""Token states from a model that the Keras network runs."""

import gc
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from tfblm.encoders.architecture import BERT_FAMILIES
from tfblm.encoders.checkpoint import Checkpoint
from tfblm.encoders.token_encoder import PRECISIONS as PRECISIONS
from tfblm.encoders.token_encoder import Rows, States, TokenEncoder

if TYPE_CHECKING:
    from tensorflow.types.experimental import PolymorphicFunction

_BATCH_TOKENS = 2048


class Transformer(TokenEncoder):
    """A model of any family that `Architecture` describes."""

    transient = ("_graphs",)

    def __init__(self, name: str, precision: str = "float32") -> None:
        super().__init__(name, precision)
        self.width = self.checkpoint.architecture.width
        self.depth = self.checkpoint.architecture.depth

    @cached_property
    def identity(self) -> str:
        # PyTorch gives the other families the same vectors, and stored runs know them by its name.
        kind = "transformer" if self.checkpoint.family in BERT_FAMILIES else "torch"
        return f"{kind}@{self.checkpoint.revision} {self.precision}"

    @property
    def max_tokens(self) -> int:
        return self.checkpoint.architecture.max_tokens

    @property
    def causal(self) -> bool:
        return self.checkpoint.architecture.causal

    def unload(self) -> None:
        if self._graphs:
            super().unload()
            gc.collect()

    def states(self, ids: Rows, layers: tuple[int, ...], wanted: Rows | None) -> Iterator[States]:
        first_only = wanted and not self.causal and all(places == [0] for places in wanted)
        tokens = "all" if wanted is None else "first" if first_only else "chosen"
        if (key := (layers, tokens)) not in self._graphs:
            with self._loading():
                self.unload()
                self._graphs[key] = _trace(self.checkpoint, self.precision, *key)
        graph, lengths = self._graphs[key], np.array([len(row) for row in ids], "int32")

        def run(rows: np.ndarray) -> States:
            starts = np.cumsum(lengths[rows]) - lengths[rows]
            places = zip(rows, starts.tolist(), strict=True)
            chosen = [start + p for row, start in places for p in wanted[row]] if wanted else []
            batch = np.concatenate([ids[row] for row in rows], dtype="int32")
            states = graph(batch, lengths[rows], np.array(chosen, "int32"))
            return rows, [np.asarray(layer) for layer in states]

        # With the next batch already running, no core waits during a step that only one can do.
        with ThreadPoolExecutor(2) as pool:
            running = []
            for rows in _batches(lengths):
                running.append(pool.submit(run, rows))
                if len(running) == 2:
                    yield running.pop(0).result()
            yield running[0].result()

    @cached_property
    def _graphs(self) -> dict[tuple[tuple[int, ...], str], "PolymorphicFunction"]:
        """At most one, since each holds the weights: that of the layers last asked for."""
        return {}


def _trace(
    checkpoint: Checkpoint, precision: str, layers: tuple[int, ...], tokens: str
) -> "PolymorphicFunction":
    """One graph for batches of every shape. It gives "all" tokens, the "first" or the "chosen"."""
    from tfblm.backend import tensorflow as tf
    from tfblm.encoders.network import Network

    top = layers[-1]
    network = Network(checkpoint, top, precision)

    def states(ids: tf.Tensor, lengths: tf.Tensor, chosen: tf.Tensor) -> list[tf.Tensor]:
        if tokens == "all":
            every = network(ids, lengths)
            return [every[layer] for layer in layers]
        every = network(ids, lengths, first_only=tokens == "first", chosen=chosen)
        return [every[n] if 0 < n == top else tf.gather(every[n], chosen) for n in layers]

    function = tf.function(states, [tf.TensorSpec([None], tf.int32)] * 3, autograph=False)
    # The first call optimises the graph.
    function([0], [1], [0])
    return function


def _batches(lengths: np.ndarray) -> list[np.ndarray]:
    """Runs of sentences of like length, each run with about as many tokens."""
    order = np.argsort(-lengths, kind="stable")
    ends = np.cumsum(lengths[order])
    count = ceil(ends[-1] / _BATCH_TOKENS)
    return np.split(order, np.flatnonzero(np.diff((ends - 1) * count // ends[-1])) + 1)
