"""Vectors for any word from a fastText .bin model."""

import io
import shutil
import struct
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from tfblm.errors import InputError
from tfblm.files import COMPRESSED, open_bytes

MAGIC = struct.pack("<i", 793712314)


class _WholeReads(io.BufferedReader):
    """gensim waits for ever for the end of a word that was cut off, unless reading fails."""

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if size and len(data) < size:
            raise EOFError("it ends too soon")
        return data


def load_model(path: Path) -> Any:
    # load_facebook_vectors would first work out a vector for each of up to two million words.
    from gensim.models._fasttext_bin import load

    with ExitStack() as stack:
        plain = path
        if path.suffix.lower() in COMPRESSED:
            # gensim hands the matrix to np.fromfile, which would read the packed bytes.
            plain = Path(stack.enter_context(tempfile.TemporaryDirectory()), "model.bin")
            with open_bytes(path) as source, plain.open("wb") as target:
                shutil.copyfileobj(source, target)
        try:
            return load(stack.enter_context(_WholeReads(io.FileIO(plain))), full_model=False)
        except (EOFError, AssertionError, NotImplementedError, ValueError, MemoryError) as error:
            raise InputError(f"not a whole, unsupervised fastText model: {error}", path) from None


def subword_vectors(path: Path, words: Sequence[str]) -> np.ndarray:
    """(words, width): the mean of each word's own row, if it has one, and its n-grams' rows."""
    from gensim.models.fasttext import ft_ngram_hashes

    model = load_model(path)
    row_of = {word: row for row, word in enumerate(model.raw_vocab)}
    vectors = np.zeros((len(words), model.dim), np.float32)
    for index, word in enumerate(words):
        known = next((spelling for spelling in (word, word.lower()) if spelling in row_of), None)
        rows = [row_of[known]] if known else []
        if model.bucket:
            hashes = ft_ngram_hashes(known or word, model.minn, model.maxn, model.bucket)
            rows += [len(row_of) + bucket for bucket in hashes]
        if rows:
            vectors[index] = model.vectors_ngrams[rows].mean(axis=0)
    return vectors
