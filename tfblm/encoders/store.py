"""The disk cache of embeddings.

Each encoder and view has a folder of shards. A shard is an .npz file of `keys`, a hash for each
text, and their `vectors`. It appears by a rename and never changes, so a kill loses only unsaved
work and writers need no lock. One that fails its checksum is passed over.
"""

import hashlib
import uuid
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from tfblm.encoders.protocol import Batch, SentenceEncoder, View, Word, WordEncoder
from tfblm.files import cache_folder
from tfblm.progress import progress
from tfblm.text import normalise
from tfblm.writing import atomic

FORMAT = 1
SHARD_ROWS = 512


def embed_sentences(
    encoder: SentenceEncoder, sentences: Sequence[str], views: Sequence[View]
) -> np.ndarray:
    """(sentences, views, width). Only distinct sentences that the cache lacks are encoded."""
    texts = [normalise(sentence) for sentence in sentences]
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
    texts: Sequence[str],
    folders: Sequence[Path],
    width: int,
    encode: Callable[[np.ndarray], Iterator[Batch]],
) -> np.ndarray:
    keys = np.array([_digest(text) for text in texts], "S32")
    distinct, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    table = np.empty((len(texts), len(folders), width), np.float32)
    found = [_load(folder, distinct, first, table[:, i]) for i, folder in enumerate(folders)]
    stored = np.stack(found, axis=1)[inverse]
    missing = np.sort(first[~stored[first].all(axis=1)])

    def save(rows: list[int]) -> None:
        for i, folder in enumerate(folders):
            with atomic(folder / f"{uuid.uuid4().hex}.npz") as draft:
                np.savez(draft, keys=keys[rows], vectors=table[rows, i])
        rows.clear()

    if len(missing):
        unsaved: list[int] = []
        batches = encode(missing)
        with progress("Encoding", len(missing), "texts") as advance:
            try:
                for positions, vectors in batches:
                    # A stored view stays: encoded in another batch, it would round differently.
                    rows = missing[positions]
                    table[rows] = np.where(stored[rows, :, None], table[rows], vectors)
                    unsaved.extend(rows)
                    advance(len(positions))
                    if len(unsaved) >= SHARD_ROWS:
                        save(unsaved)
            finally:
                if unsaved:
                    save(unsaved)
    repeats = np.flatnonzero(first[inverse] != np.arange(len(texts)))
    table[repeats] = table[first[inverse[repeats]]]
    return table


def _load(folder: Path, keys: np.ndarray, rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Copy the vector of each of the sorted `keys` to its row of `table`. Says which were found."""
    found = np.zeros(len(keys), bool)
    if not len(keys):
        return found
    # The oldest copy of a vector wins, so that a later writer changes no result.
    for path in sorted(folder.glob("[!.]*.npz"), key=lambda p: (p.stat().st_mtime_ns, p.name)):
        try:
            with np.load(path, allow_pickle=False) as shard:
                stored = shard["keys"]
                places = np.searchsorted(keys, stored).clip(max=len(keys) - 1)
                new = (keys[places] == stored) & ~found[places]
                if new.any():
                    table[rows[places[new]]] = shard["vectors"][new]
                    found[places[new]] = True
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            continue
    return found
