"""Sentences to an array: from a list of strings, or from a text file."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Protocol, overload

import numpy as np

from tfblm.encoders.protocol import Encoder, EncoderLike, TextError
from tfblm.encoders.registry import DEFAULT_ENCODER, load_sentence_encoder, own_pooling, view_of
from tfblm.encoders.store import embed_sentences
from tfblm.errors import InputError
from tfblm.io.files import PathLike, read_lines
from tfblm.io.options import checks_arguments
from tfblm.io.text import normalise
from tfblm.io.writing import atomic, require_new
from tfblm.results.base import Block, Result


class _ArrayLike(Protocol):
    def __array__(self) -> np.ndarray: ...


Strings = list[str] | tuple[str, ...] | _ArrayLike
"""Not any sequence of strings, since a path is one too."""


@dataclass(frozen=True)
class Embedded(Result):
    """`sentences_per_second` leaves out the loading of the model, and counts cached sentences."""

    path: Path
    sentences: int
    shape: tuple[int, ...]
    sentences_per_second: float

    def blocks(self) -> Iterator[Block]:
        rate = f"{self.sentences_per_second:,.0f} a second"
        yield f"Encoded {self.sentences:,} sentences, {rate}, into {self.path}."


@overload
def embed(
    text: PathLike,
    out: PathLike,
    *,
    encoder: EncoderLike = ...,
    layer: int | None = ...,
    all_layers: bool = ...,
    pooling: str | None = ...,
    precision: str = ...,
    overwrite: bool = ...,
) -> Embedded: ...
@overload
def embed(
    text: Strings,
    out: PathLike | None = ...,
    *,
    encoder: EncoderLike = ...,
    layer: int | None = ...,
    all_layers: bool = ...,
    pooling: str | None = ...,
    precision: str = ...,
    overwrite: bool = ...,
) -> np.ndarray: ...
@checks_arguments
def embed(
    text: PathLike | Strings,
    out: PathLike | None = None,
    *,
    encoder: EncoderLike = DEFAULT_ENCODER,
    layer: int | None = None,
    all_layers: bool = False,
    pooling: str | None = None,
    precision: str = "float32",
    overwrite: bool = False,
) -> Embedded | np.ndarray:
    """Encode sentences as a float32 array, (sentences, width), in their order.

    Args:
        text: A list, tuple, Series or array of strings. Or the path of a text file, with a
            sentence on each line that isn't blank.
        out: The .npy file to write. A text file needs one.
        encoder: A model's name or path, an encoder, or a function from a list of strings to an
            array.
        layer: 0 is the embedding layer, and the default is the last.
        all_layers: Give (sentences, layers, width), from one pass.
        pooling: "cls", "mean", "wave1" or "wave2". The default is "cls" or, for a
            sentence-transformers model, "own": its pooling and the layers after it.
        precision: "float32", or "bfloat16": faster and less exact.
        overwrite: Replace `out` if it exists.

    Returns:
        The array for strings, and an `Embedded` for a text file.

    Example:
        >>> tfblm.embed(["The key is here.", "The keys are here."], layer=8).shape
        (2, 768)
    """
    source = Path(text) if isinstance(text, str | os.PathLike) else None
    path = None if out is None else Path(out)
    if path:
        require_new(path, overwrite)
        if path.suffix != ".npy":
            raise InputError("the name must end in .npy", path)
    elif source:
        raise InputError("a path needs `out`, the .npy file to write; or pass a list of strings")
    if all_layers and layer is not None:
        raise InputError("ask for one layer or for all, not both")
    lines = [normalise(line) for _, line in read_lines(source)] if source else as_sentences(text)
    sentences = [line for line in lines if line]
    if not sentences:
        raise InputError("no sentences", source)

    start = time.perf_counter()
    model: Encoder = load_sentence_encoder(encoder, precision, sentences)
    model = own_pooling(model) if pooling in (None, "own") else model
    layers = range(model.depth + 1) if all_layers else [layer]
    views = [view_of(model, number, "cls" if pooling is None else pooling) for number in layers]
    # A function's work is done by now, and counts.
    start = (start if model.in_memory else time.perf_counter()) - model.loading_seconds
    try:
        vectors = embed_sentences(model, sentences, views)
    except TextError as error:
        at = lines.index(error.text)
        raise InputError(str(error) if source else f"text[{at}]: {error}", source, at + 1) from None
    seconds = time.perf_counter() - start - model.loading_seconds
    vectors = vectors if all_layers else vectors[:, 0]
    if path:
        with atomic(path, overwrite) as draft, draft.open("wb") as file:
            # Given a real file, NumPy writes to it by itself, and can pass over a full disk.
            np.save(SimpleNamespace(write=file.write), vectors)
    if source and path:
        return Embedded(path, len(sentences), vectors.shape, len(sentences) / seconds)
    return vectors


def as_sentences(text: object) -> list[str]:
    """Normalised. A DataFrame is refused, since it would give the names of its columns."""
    items = text if isinstance(text, Sequence) else np.asarray(text, object)
    if isinstance(items, np.ndarray) and items.ndim != 1:
        found = f"{type(text).__name__} {items.shape or ''}".strip()
        raise InputError(f"text must be a path or a flat list of strings, not {found}")
    sentences = [normalise(str(item)) if isinstance(item, str) else "" for item in items]
    if not all(sentences):
        at = sentences.index("")
        raise InputError(f"text[{at}] is {items[at]!r:.60}, not a sentence")
    return sentences
