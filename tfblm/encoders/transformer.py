"""Sentence and word vectors from a BERT-family model."""

import copy
import gc
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from tfblm.encoders.checkpoint import Checkpoint, Untrained
from tfblm.encoders.pooling import average, reads_only_first
from tfblm.encoders.protocol import Batch, SentenceEncoder, TextError, View, Word, WordEncoder
from tfblm.encoders.tokenizer import Tokens
from tfblm.encoders.unknown import require_readable
from tfblm.errors import require_choice

if TYPE_CHECKING:
    from tensorflow.types.experimental import PolymorphicFunction

PRECISIONS = ("float32", "bfloat16")

_BATCH_TOKENS = 2048
_TOKENIZE_AT_ONCE = 4096


class Transformer(SentenceEncoder, WordEncoder):
    """BERT, DistilBERT, RoBERTa, XLM-R, CamemBERT or ELECTRA, from safetensors."""

    transient = ("_graphs",)

    def __init__(self, name: str, precision: str = "float32") -> None:
        require_choice("precision", precision, PRECISIONS)
        self.checkpoint = Checkpoint(name)
        self.name, self.precision = name, precision
        self.width = self.checkpoint.architecture.width
        self.depth = self.checkpoint.architecture.depth

    @cached_property
    def identity(self) -> str:
        return f"transformer@{self.checkpoint.revision} {self.precision}"

    def unload(self) -> None:
        if self._graphs:
            super().unload()
            gc.collect()

    def untrained(self, seed: int) -> "Transformer":
        twin = copy.copy(self)
        twin.checkpoint, twin.loading_seconds = Untrained(self.checkpoint, seed), 0.0
        del twin.identity
        return twin

    def encode(self, sentences: Sequence[str], views: Sequence[View]) -> Iterator[Batch]:
        """CLS is position 0, not the pooler. The mean takes in the special tokens too."""
        ids = [row.ids for row in self._tokenize(sentences)]
        require_readable(self.checkpoint.tokenizer, sentences, ids)
        layers = tuple(sorted({view.layer for view in views}))
        first_only = reads_only_first(views)

        def pooled(states: np.ndarray, starts: np.ndarray, view: View) -> np.ndarray:
            if view.pooling != "cls":
                return np.stack([average(s, view.pooling) for s in np.split(states, starts[1:])])
            return states if first_only and view.layer == layers[-1] else states[starts]

        return (
            (rows, np.stack([pooled(states[v.layer], starts, v) for v in views], axis=1))
            for rows, starts, states in self._run(ids, layers, first_only)
        )

    def encode_words(self, words: Sequence[Word]) -> Iterator[Batch]:
        """A word is the mean of the subwords that overlap it. Each sentence is encoded once."""
        by_text = defaultdict(list)
        for position, word in enumerate(words):
            by_text[word.text].append(position)
        members = list(by_text.values())
        ids: list[list[int]] = []
        pieces = {}
        for row, offsets, _ in self._tokenize(list(by_text)):
            for position in members[len(ids)]:
                pieces[position] = _pieces(words[position], offsets)
            ids.append(row)
        # A treebank has the odd foreign word, so only a whole script is refused.
        own = [(p, row) for row, positions in zip(ids, members, strict=True) for p in positions]
        spelled = [[row[i] for i in pieces[p]] for p, row in own]
        texts = [words[p].text for p, _ in own]
        require_readable(self.checkpoint.tokenizer, texts, spelled, (len(own) + 1) // 2)
        for rows, starts, states in self._run(ids, tuple(range(self.depth + 1)), False):
            layers = np.stack(list(states.values()), axis=1)
            found = [(p, start) for r, start in zip(rows, starts, strict=True) for p in members[r]]
            vectors = [layers[start + pieces[p]].mean(axis=0) for p, start in found]
            yield np.array(found)[:, 0], np.stack(vectors)

    @cached_property
    def _graphs(self) -> dict[tuple[tuple[int, ...], bool], "PolymorphicFunction"]:
        """At most one, since each holds the weights: that of the layers last asked for."""
        return {}

    @contextmanager
    def _loading(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.loading_seconds += time.perf_counter() - start

    def _tokenize(self, texts: Sequence[str]) -> Iterator[Tokens]:
        with self._loading():
            tokenizer, limit = self.checkpoint.tokenizer, self.checkpoint.architecture.max_tokens
        for start in range(0, len(texts), _TOKENIZE_AT_ONCE):
            chunk = list(texts[start : start + _TOKENIZE_AT_ONCE])
            for text, row in zip(chunk, tokenizer(chunk), strict=True):
                if len(row.ids) > limit:
                    raise TextError(text, f"has {len(row.ids)} tokens, and the model takes {limit}")
                yield row

    def _run(
        self, ids: Sequence[Sequence[int]], layers: tuple[int, ...], first_only: bool
    ) -> Iterator[tuple[np.ndarray, np.ndarray, dict[int, np.ndarray]]]:
        """For each batch: its sentences, where each starts, and each layer's (tokens, width)."""
        if (key := (layers, first_only)) not in self._graphs:
            with self._loading():
                self.unload()
                self._graphs[key] = _trace(self.checkpoint, self.precision, *key)
        graph, lengths = self._graphs[key], np.array([len(row) for row in ids], "int32")

        def run(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict[int, np.ndarray]]:
            tokens = np.concatenate([ids[row] for row in rows], dtype="int32")
            states = {layer: s.numpy() for layer, s in graph(tokens, lengths[rows]).items()}
            return rows, np.cumsum(lengths[rows]) - lengths[rows], states

        # With the next batch already running, no core waits during a step that only one can do.
        with ThreadPoolExecutor(2) as pool:
            running = []
            for rows in _batches(lengths):
                running.append(pool.submit(run, rows))
                if len(running) == 2:
                    yield running.pop(0).result()
            yield running[0].result()


def _trace(
    checkpoint: Checkpoint, precision: str, layers: tuple[int, ...], first_only: bool
) -> "PolymorphicFunction":
    """One graph for batches of every shape."""
    from tfblm.backend import tensorflow as tf
    from tfblm.encoders.network import Network

    network = Network(checkpoint, layers[-1], precision)

    def states(ids: tf.Tensor, lengths: tf.Tensor) -> dict[int, tf.Tensor]:
        every = network(ids, lengths, first_only=first_only)
        return {layer: every[layer] for layer in layers}

    vector = tf.TensorSpec([None], tf.int32)
    function = tf.function(states, input_signature=[vector, vector], autograph=False)
    # The first call optimises the graph.
    function([0], [1])
    return function


def _batches(lengths: np.ndarray) -> list[np.ndarray]:
    """Runs of sentences of like length, each run with about as many tokens."""
    order = np.argsort(-lengths, kind="stable")
    ends = np.cumsum(lengths[order])
    count = ceil(ends[-1] / _BATCH_TOKENS)
    return np.split(order, np.flatnonzero(np.diff((ends - 1) * count // ends[-1])) + 1)


def _pieces(word: Word, offsets: Sequence[tuple[int, int]]) -> np.ndarray:
    pieces = [i for i, (start, end) in enumerate(offsets) if start < word.end and end > word.start]
    if not pieces:
        raise TextError(word.text, f"has no token for {word.form!r}")
    return np.array(pieces)
