"""Vectors for any word from a fastText model.

This is the one module that imports a private part of gensim, its .bin parser. The public
`load_facebook_vectors` works out a vector for each of up to two million words before it returns,
and never returns for a file that is cut off inside a word.
"""

import io
import struct
import tempfile
from collections.abc import Container, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from tfblm.errors import InputError
from tfblm.io.files import COMPRESSED, MAX_ARRAYS, open_bytes, require_size
from tfblm.io.sources import KeyedVectorsLike
from tfblm.io.writing import writing_to

if TYPE_CHECKING:
    from gensim.models.fasttext import FastTextKeyedVectors

_MAGIC = struct.pack("<i", 793712314)
_LONGEST_NGRAM = 1000
_DAMAGE = (EOFError, AssertionError, NotImplementedError, ValueError, MemoryError, OverflowError)


class FastTextModel(Protocol):
    """`vectors_ngrams` is (words + bucket, dim). An n-gram has `minn` to `maxn` characters."""

    raw_vocab: dict[str, int]
    vectors_ngrams: np.ndarray
    dim: int
    bucket: int
    minn: int
    maxn: int


class _WholeReads(io.BufferedReader):
    """gensim waits for ever for the end of a word that was cut off, unless reading fails."""

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if size and len(data) < size:
            raise EOFError("it ends too soon")
        return data


def is_model(path: Path) -> bool:
    with open_bytes(path) as stream:
        return stream.read(len(_MAGIC)) == _MAGIC


def in_memory(source: object) -> "FastTextKeyedVectors | None":
    """`source`, if it is gensim's vectors with subwords."""
    if not isinstance(source, KeyedVectorsLike):
        return None
    from gensim.models.fasttext import FastTextKeyedVectors

    return source if isinstance(source, FastTextKeyedVectors) and source.bucket else None


def listed_spelling(word: str, vocabulary: Container[str]) -> str | None:
    return next((spelling for spelling in (word, word.lower()) if spelling in vocabulary), None)


def load_model(path: Path) -> FastTextModel:
    from gensim.models._fasttext_bin import load

    require_size(path.stat().st_size, MAX_ARRAYS, path)
    with ExitStack() as stack:
        plain = path
        if path.suffix.lower() in COMPRESSED:
            # gensim hands the matrix to np.fromfile, which would read the packed bytes.
            plain = Path(stack.enter_context(tempfile.TemporaryDirectory()), "model.bin")
            with writing_to(plain), plain.open("wb") as target:
                target.writelines(_blocks(path))
        try:
            model = load(stack.enter_context(_WholeReads(io.FileIO(plain))), full_model=False)
            shape = (len(model.raw_vocab) + model.bucket, model.dim)
            sizes = (
                model.dim - 1,
                model.bucket,
                model.minn,
                model.maxn,
                _LONGEST_NGRAM - model.maxn,
            )
            if model.vectors_ngrams.shape != shape or min(sizes) < 0:
                raise ValueError("its header doesn't fit its vectors")
        except _DAMAGE as error:
            raise InputError(f"not a whole, unsupervised fastText model: {error}", path) from None
    return model


def _blocks(path: Path) -> Iterator[bytes]:
    with open_bytes(path) as stream:
        while block := stream.read(2**20):
            require_size(stream.tell(), MAX_ARRAYS, path)
            yield block


def subword_vectors(path: Path, words: Sequence[str]) -> np.ndarray:
    """(words, width): the mean of each word's own row, if it has one, and its n-grams' rows."""
    from gensim.models.fasttext import ft_ngram_hashes

    model = load_model(path)
    row_of = {word: row for row, word in enumerate(model.raw_vocab)}
    vectors = np.zeros((len(words), model.dim), np.float32)
    for index, word in enumerate(words):
        known = listed_spelling(word, row_of)
        rows = [row_of[known]] if known else []
        if model.bucket:
            hashes = ft_ngram_hashes(known or word, model.minn, model.maxn, model.bucket)
            rows += [len(row_of) + bucket for bucket in hashes]
        if rows:
            vectors[index] = model.vectors_ngrams[rows].mean(axis=0)
    return vectors
