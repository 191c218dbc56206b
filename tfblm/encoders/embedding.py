"""A text file's sentences, as an array on disk."""

import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from tfblm.encoders.protocol import TextError
from tfblm.encoders.registry import DEFAULT_ENCODER, load_sentence_encoder, view_of
from tfblm.encoders.store import embed_sentences
from tfblm.errors import InputError
from tfblm.io.files import PathLike, read_lines
from tfblm.io.text import normalise
from tfblm.io.writing import atomic, require_new


@dataclass(frozen=True)
class Embedded:
    """`sentences_per_second` leaves out the loading of the model, and counts cached sentences."""

    path: Path
    sentences: int
    shape: tuple[int, ...]
    sentences_per_second: float


def embed(
    text: PathLike,
    out: PathLike,
    *,
    encoder: str = DEFAULT_ENCODER,
    layer: int | None = None,
    all_layers: bool = False,
    pooling: str = "cls",
    precision: str = "float32",
    overwrite: bool = False,
) -> Embedded:
    """Save a row for each line that isn't blank: (sentences, width), in a .npy file.

    With `all_layers` the array is (sentences, layers, width), from one pass.
    """
    source, path = Path(text), Path(out)
    require_new(path, overwrite)
    if path.suffix != ".npy":
        raise InputError("the name must end in .npy", path)
    if all_layers and layer is not None:
        raise InputError("ask for one layer or for all, not both")
    lines = [normalise(line) for _, line in read_lines(source)]
    sentences = [line for line in lines if line]
    if not sentences:
        raise InputError("no sentences", source)
    model = load_sentence_encoder(encoder, precision)
    layers = range(model.depth + 1) if all_layers else [layer]
    views = [view_of(model, number, pooling) for number in layers]

    start = time.perf_counter()
    try:
        vectors = embed_sentences(model, sentences, views)
    except TextError as error:
        raise InputError(str(error), source, lines.index(error.text) + 1) from None
    seconds = time.perf_counter() - start - getattr(model, "loading_seconds", 0)
    vectors = vectors if all_layers else vectors[:, 0]
    with atomic(path, overwrite) as draft, draft.open("wb") as file:
        # Given a real file, NumPy writes to it by itself, and can pass over a full disk.
        np.save(SimpleNamespace(write=file.write), vectors)
    return Embedded(path, len(sentences), vectors.shape, len(sentences) / seconds)
