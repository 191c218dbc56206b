"""Sentence and word vectors from a BERT-family model."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from math import ceil
from typing import Any

import numpy as np

from tfblm.encoders.checkpoint import Checkpoint
from tfblm.encoders.protocol import Batch, TextError, View, Word
from tfblm.errors import require_choice

PRECISIONS = ("float32", "bfloat16")

_BATCH_TOKENS = 2048
_TOKENIZE_AT_ONCE = 4096


class Transformer:
    """BERT, DistilBERT, RoBERTa, XLM-R, CamemBERT or ELECTRA, from safetensors."""

    def __init__(self, name: str, precision: str = "float32") -> None:
        require_choice("precision", precision, PRECISIONS)
        self.checkpoint = Checkpoint(name)
        self.precision = precision
        self.width = self.checkpoint.architecture.width
        self.depth = self.checkpoint.architecture.depth
        self._graphs: dict[tuple[tuple[int, ...], bool], Callable[[np.ndarray], Any]] = {}

    @property
    def identity(self) -> str:
        return f"transformer@{self.checkpoint.revision} {self.precision}"

    def encode(self, sentences: Sequence[str], views: Sequence[View]) -> Iterator[Batch]:
        """CLS is position 0, not the pooler. The mean takes in the special tokens too."""
        ids = [row for part in self._tokenize(sentences) for row in part["input_ids"]]
        layers = tuple(sorted({view.layer for view in views}))
        graph = self._graph(layers, first_only=View(layers[-1], "mean") not in views)

        def batches() -> Iterator[Batch]:
            for rows in _by_length(ids):
                states = dict(zip(layers, graph(np.array([ids[r] for r in rows])), strict=True))
                pooled = [
                    states[v.layer][:, 0] if v.pooling == "cls" else states[v.layer].mean(axis=1)
                    for v in views
                ]
                yield rows, np.stack(pooled, axis=1)

        return batches()

    def encode_words(self, words: Sequence[Word]) -> Iterator[Batch]:
        """A word is the mean of the subwords that overlap it. Each sentence is encoded once."""
        by_text = defaultdict(list)
        for position, word in enumerate(words):
            by_text[word.text].append(position)
        members = list(by_text.values())
        ids, pieces = [], {}
        for part in self._tokenize(list(by_text), return_offsets_mapping=True):
            for row, offsets in zip(part["input_ids"], part["offset_mapping"], strict=True):
                for position in members[len(ids)]:
                    pieces[position] = _pieces(words[position], offsets)
                ids.append(row)
        graph = self._graph(tuple(range(self.depth + 1)), first_only=False)
        for rows in _by_length(ids):
            states = np.stack(graph(np.array([ids[row] for row in rows])), axis=2)
            found = [(i, position) for i, row in enumerate(rows) for position in members[row]]
            vectors = [states[i, pieces[position]].mean(axis=0) for i, position in found]
            yield np.array(found)[:, 1], np.stack(vectors)

    def _tokenize(self, texts: Sequence[str], **options: bool) -> Iterator[Any]:
        limit = self.checkpoint.architecture.max_tokens
        for start in range(0, len(texts), _TOKENIZE_AT_ONCE):
            chunk = list(texts[start : start + _TOKENIZE_AT_ONCE])
            part = self.checkpoint.tokenizer(chunk, truncation=False, verbose=False, **options)
            for text, row in zip(chunk, part["input_ids"], strict=True):
                if len(row) > limit:
                    raise TextError(text, f"has {len(row)} tokens, and the model takes {limit}")
            yield part

    def _graph(self, layers: tuple[int, ...], first_only: bool) -> Callable[[np.ndarray], Any]:
        """Token ids, (batch, length), to these layers' states. One graph serves every shape."""
        if (layers, first_only) not in self._graphs:
            from tfblm.backend import tensorflow as tf
            from tfblm.encoders.network import Network

            network = Network(self.checkpoint, layers[-1], self.precision)

            def states(ids: Any) -> list[Any]:
                every = network(ids, first_only=first_only)
                return [every[layer] for layer in layers]

            signature = [tf.TensorSpec([None, None], tf.int32)]
            function = tf.function(states, input_signature=signature, autograph=False)
            self._graphs = {
                (layers, first_only): lambda ids: [s.numpy() for s in function(ids.astype("int32"))]
            }
        return self._graphs[layers, first_only]


def _by_length(ids: Sequence[Sequence[int]]) -> Iterator[np.ndarray]:
    """Batches of positions whose sentences have one length."""
    lengths = np.array([len(row) for row in ids])
    for length in np.unique(lengths)[::-1]:
        rows = np.flatnonzero(lengths == length)
        yield from np.array_split(rows, min(len(rows), ceil(len(rows) * length / _BATCH_TOKENS)))


def _pieces(word: Word, offsets: Sequence[tuple[int, int]]) -> list[int]:
    pieces = [i for i, (start, end) in enumerate(offsets) if start < word.end and end > word.start]
    if not pieces:
        raise TextError(word.text, f"has no token for {word.text[word.start : word.end]!r}")
    return pieces
