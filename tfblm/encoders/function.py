"""The vectors that a user's function gives, held in memory."""

import hashlib
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from tfblm.encoders.protocol import (
    Batch,
    SentenceEncoder,
    TextError,
    TextFunction,
    View,
    Word,
    WordEncoder,
)
from tfblm.errors import InputError, first_line
from tfblm.io.progress import progress
from tfblm.io.text import normalise

_BATCH = 256


class FunctionVectors(SentenceEncoder, WordEncoder):
    """Calls `function` at once on the distinct `texts`, and keeps only what it returns.

    Neither a function's name nor its code says what it will return, so the identity is a hash of
    the result.
    """

    pools_itself = in_memory = True

    def __init__(self, function: TextFunction, texts: Iterable[str | None]) -> None:
        named = function.func if isinstance(function, partial) else function
        self.name = f"function {getattr(named, '__qualname__', type(named).__qualname__)}"
        distinct = {normalise(text) for text in texts if text is not None}
        if not distinct:
            raise InputError(f"{self.name} has no texts to encode")
        ordered = sorted(distinct, key=lambda text: (-len(text), text))
        with progress("Encoding", len(ordered), "texts") as advance:
            for start in range(0, len(ordered), _BATCH):
                batch = self._call(function, ordered[start : start + _BATCH])
                if not start:
                    self._vectors = np.empty((len(ordered), *batch.shape[1:]), np.float32)
                if (now := batch.shape[1:]) != (before := self._vectors.shape[1:]):
                    raise InputError(f"{self.name} gave (layers, width) {before}, and then {now}")
                self._vectors[start : start + _BATCH] = batch
                advance(len(batch))
        self._row_of = {text: row for row, text in enumerate(ordered)}
        self.depth, self.width = self._vectors.shape[1] - 1, self._vectors.shape[2]
        digest = hashlib.sha256(json.dumps([ordered, self._vectors.shape]).encode())
        digest.update(self._vectors.data)
        self.identity = f"function@{digest.hexdigest()}"

    def encode(self, sentences: Sequence[str], views: Sequence[View]) -> Iterator[Batch]:
        if missing := [text for text in sentences if text not in self._row_of]:
            raise TextError(missing[0], f"is not among those that {self.name} was called on")
        rows = np.array([self._row_of[text] for text in sentences], int)
        yield np.arange(len(rows)), self._vectors[rows[:, None], [view.layer for view in views]]

    def encode_words(self, words: Sequence[Word]) -> Iterator[Batch]:
        views = [View(layer, "own") for layer in range(self.depth + 1)]
        return self.encode([normalise(word.form) for word in words], views)

    def _call(self, function: TextFunction, texts: list[str]) -> np.ndarray:
        """(texts, layers, width), in float32."""
        count, result = len(texts), function(texts.copy())
        needed = f"{self.name} must return numbers, ({count}, width) or ({count}, layers, width)"
        try:
            vectors = _to_numpy(result)
        except (TypeError, ValueError) as error:
            raise InputError(f"{needed}: {first_line(error)}") from None
        fits = vectors.ndim in (2, 3) and len(vectors) == count and vectors.size
        if not fits or not np.can_cast(vectors.dtype, float, "same_kind"):
            found = f"{vectors.dtype} {vectors.shape}" if vectors.ndim else type(result).__name__
            raise InputError(f"{needed}, not {found}")
        with np.errstate(over="ignore"):
            vectors = vectors.astype(np.float32).reshape(count, -1, vectors.shape[-1])
        if not (finite := np.isfinite(vectors).all(axis=(1, 2))).all():
            raise InputError(f"{self.name} gave NaN or infinity for {texts[finite.argmin()]!r}")
        return vectors


def _to_numpy(value: object) -> np.ndarray:
    # A library that isn't imported can't have made the value.
    torch, sparse = sys.modules.get("torch"), sys.modules.get("scipy.sparse")
    if torch and isinstance(value, torch.Tensor):
        return value.detach().cpu().float().numpy()
    if sparse and sparse.issparse(value):
        return sparse.csr_array(value).toarray()
    if isinstance(value, list | tuple) and value and not np.isscalar(value[0]):
        return np.stack([_to_numpy(row) for row in value])
    return np.asarray(value)
