"""What an encoder must offer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tfblm.errors import InputError

Batch = tuple[np.ndarray, np.ndarray]
"""Positions in the input, (n,), and the float32 vectors for them, (n, views or layers, width)."""


class TextError(InputError):
    """A text that the encoder can't take. The caller can add where `text` came from."""

    def __init__(self, text: str, problem: str) -> None:
        super().__init__(f"the sentence {text[:50] + '...' * (len(text) > 50)!r} {problem}")
        self.text = text


@dataclass(frozen=True)
class View:
    """One way to read a sentence vector off an encoder. Layer 0 is the embedding layer."""

    layer: int
    pooling: str


@dataclass(frozen=True)
class Word:
    """A word in its sentence: both `tokens[position]` and `text[start:end]`. All is normalised."""

    tokens: tuple[str, ...]
    position: int
    text: str
    start: int
    end: int


class Encoder(Protocol):
    """Making one is quick: weights load on first use, so that a cached run never loads them."""

    @property
    def identity(self) -> str:
        """Changes whenever the vectors would: it names the weights' revision and the precision."""

    @property
    def width(self) -> int: ...

    @property
    def depth(self) -> int:
        """The number of the last layer."""


class SentenceEncoder(Encoder, Protocol):
    def encode(self, sentences: Sequence[str], views: Sequence[View]) -> Iterator[Batch]:
        """Every sentence once, in any order."""


class WordEncoder(Encoder, Protocol):
    def encode_words(self, words: Sequence[Word]) -> Iterator[Batch]:
        """Every word once, in any order, at each layer from 0 to `depth`."""
