"""The disk cache of embeddings.

Each encoder and view has a folder of shards. A shard is an .npz file of `keys`, a hash for each
text, and their `vectors`. It appears by a rename and never changes, so a kill loses only unsaved
work and writers need no lock. One that fails its checksum is passed over.
"""

import hashlib
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from tfblm.backend.arrays import new_table
from tfblm.encoders.protocol import Batch, SentenceEncoder, View, Word, WordEncoder
from tfblm.io.files import cache_folder
from tfblm.io.progress import progress
from tfblm.io.text import normalise
from tfblm.io.writing import atomic, warn_of_cache

FORMAT = 1
SHARD_ROWS = 512

_DAMAGE = (OSError, EOFError, LookupError, TypeError, ValueError, RuntimeError, BadZipFile)


def embed_sentences(
    encoder: SentenceEncoder, sentences: Sequence[str | None], views: Sequence[View]
) -> np.ndarray:
    """(sentences, views, width). Only distinct sentences that the cache lacks are encoded.

    None stands for a sentence that is not needed, whose row is left at zero.
    """
    texts: list[Any] = [sentence and normalise(sentence) for sentence in sentences]
    folders = [_folder(f"{encoder.identity} {view.layer} {view.pooling}") for view in views]
    return _cached(
        texts, folders, encoder.width, lambda rows: encoder.encode([texts[r] for r in rows], views)
    )


def embed_words(encoder: WordEncoder, words: Sequence[Word]) -> np.ndarray:
    """(words, depth + 1, width), cached like sentences."""
    texts = ["\n".join(map(str, (w.position, w.start, w.end, w.text, *w.tokens))) for w in words]
    folders = [_folder(f"{encoder.identity} {layer} word") for layer in range(encoder.depth + 1)]
    return _cached(
        texts, folders, encoder.width, lambda rows: encoder.encode_words([words[r] for r in rows])
    )


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).hexdigest()[:32].encode()


def _folder(settings: str) -> Path:
    return cache_folder() / f"embeddings-v{FORMAT}" / _digest(settings).decode()


def _cached(
    texts: Sequence[str | None],
    folders: Sequence[Path],
    width: int,
    encode: Callable[[np.ndarray], Iterator[Batch]],
) -> np.ndarray:
    keys = np.array([b"" if text is None else _digest(text) for text in texts], "S32")
    distinct, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    table = new_table(len(texts), len(folders), width)
    found = [_load(folder, distinct, first, table[:, i]) for i, folder in enumerate(folders)]
    stored = np.stack(found, axis=1)[inverse] | (keys == b"")[:, None]
    missing = np.sort(first[~stored[first].all(axis=1)])
    if len(missing):
        batches = encode(missing)
        with (
            _Shards(folders, keys, table) as shards,
            progress("Encoding", len(missing), "texts") as advance,
        ):
            for positions, vectors in batches:
                # A stored view stays: encoded in another batch, it would round differently.
                rows = missing[positions]
                table[rows] = np.where(stored[rows, :, None], table[rows], vectors)
                shards.add(rows)
                advance(len(positions))
    repeats = np.flatnonzero((first[inverse] != np.arange(len(texts))) & (keys != b""))
    table[repeats] = table[first[inverse[repeats]]]
    return table


class _Shards(AbstractContextManager["_Shards"]):
    """Saves rows of the table as they are finished, and the last ones however the work ends."""

    def __init__(self, folders: Sequence[Path], keys: np.ndarray, table: np.ndarray) -> None:
        self.folders, self.keys, self.table = folders, keys, table
        self.waiting: list[int] = []
        self.saved, self.writable = 0, True

    def add(self, rows: np.ndarray) -> None:
        self.waiting.extend(rows)
        if len(self.waiting) >= SHARD_ROWS:
            self._save()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._save()
        if error and self.saved:
            error.add_note(f"{self.saved:,} texts were encoded, and are kept in {cache_folder()}.")

    def _save(self) -> None:
        if self.waiting and self.writable:
            try:
                for i, folder in enumerate(self.folders):
                    with atomic(folder / f"{uuid.uuid4().hex}.npz") as draft:
                        rows = self.waiting
                        np.savez(draft, keys=self.keys[rows], vectors=self.table[rows, i])
                self.saved += len(self.waiting)
            except OSError as error:
                warn_of_cache(cache_folder(), error)
                self.writable = False
        self.waiting = []


def _load(folder: Path, keys: np.ndarray, rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Copy the vector of each of the sorted `keys` to its row of `table`. Says which were found."""
    found = np.zeros(len(keys), bool)
    # The oldest copy of a vector wins, so that a later writer changes no result.
    shards = []
    with suppress(OSError):
        shards = sorted((p.stat().st_mtime_ns, p) for p in folder.glob("[!.]*.npz") if p.is_file())
    for _, path in shards:
        with suppress(*_DAMAGE), path.open("rb") as file, NpzFile(file) as shard:
            stored = shard["keys"]
            places = np.searchsorted(keys, stored).clip(max=len(keys) - 1)
            new = (keys[places] == stored) & ~found[places]
            if new.any() and (vectors := shard["vectors"]).shape == (len(new), table.shape[1]):
                table[rows[places[new]]] = vectors[new]
                found[places[new]] = True
    return found
