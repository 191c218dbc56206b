"""Where a task's table of vectors comes from. Making one of these encodes nothing."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tfblm.encoders.protocol import Encoder, TextError, View, Word
from tfblm.encoders.store import ShardMap, embed_sentences, embed_words, fill_sentences, fill_words
from tfblm.errors import InputError
from tfblm.evaluation.task import Task
from tfblm.io.records import digest


class Vectors(ABC):
    @property
    @abstractmethod
    def identity(self) -> object:
        """With the task's digest, this decides the table. It is plain data."""

    @abstractmethod
    def table(self) -> np.ndarray:
        """(texts, width), float32."""


@dataclass(frozen=True, eq=False)
class FixedVectors(Vectors):
    """A table that is at hand, such as some nouns' word vectors."""

    array: np.ndarray

    @cached_property
    def identity(self) -> object:
        return digest(self.array)

    def table(self) -> np.ndarray:
        return self.array


@dataclass(frozen=True, eq=False)
class SentenceVectors(Vectors):
    """Each sentence's `views`, joined. A sentence that is None keeps a row of zeros, unencoded."""

    task: Task
    sentences: Sequence[str | None]
    encoder: Encoder
    views: tuple[View, ...]

    @property
    def identity(self) -> object:
        return self.encoder.identity, self.views

    def table(self) -> np.ndarray:
        with _placed([self.task]):
            table = embed_sentences(self.encoder, self.sentences, self.views)
        self.encoder.unload()
        return table.reshape(len(table), -1)


@dataclass(frozen=True, eq=False)
class EncodedWords:
    """Words in their sentences. Every layer is encoded at once, and held from then on."""

    words: Sequence[Word]
    encoder: Encoder

    @cached_property
    def identity(self) -> object:
        return self.encoder.identity, digest(list(map(repr, self.words)))

    @cached_property
    def layers(self) -> np.ndarray:
        layers = embed_words(self.encoder, self.words)
        self.encoder.unload()
        return layers


@dataclass(frozen=True, eq=False)
class LayerVectors(Vectors):
    encoded: EncodedWords
    layer: int

    @property
    def identity(self) -> object:
        return self.encoded.identity, self.layer

    def table(self) -> np.ndarray:
        return self.encoded.layers[:, self.layer]


def encode_together(sources: Iterable[Vectors], mapper: ShardMap | None) -> None:
    """Fill the cache, so that an encoder reads each text once, however many views are wanted."""
    sources = list(sources)
    sentences = [one for one in sources if isinstance(one, SentenceVectors)]
    views: dict[tuple[str, str], set[View]] = defaultdict(set)
    for one in sentences:
        views[one.encoder.identity, one.task.digest].update(one.views)
    passes = defaultdict(list)
    for one in sentences:
        wanted = frozenset(views[one.encoder.identity, one.task.digest])
        passes[one.encoder.identity, wanted].append(one)
    for (_, wanted), alike in passes.items():
        lists = {id(one.sentences): one.sentences for one in alike}.values()
        texts = list(dict.fromkeys(text for own in lists for text in own))
        ordered = sorted(wanted, key=lambda view: (view.layer, view.pooling))
        with _placed([one.task for one in alike]):
            fill_sentences(alike[0].encoder, texts, ordered, mapper)
        alike[0].encoder.unload()
    if mapper:
        for own in dict.fromkeys(one.encoded for one in sources if isinstance(one, LayerVectors)):
            fill_words(own.encoder, own.words, mapper)


@contextmanager
def _placed(tasks: Sequence[Task]) -> Iterator[None]:
    """Adds the file and the line to an encoder's refusal of a text."""
    try:
        yield
    except TextError as error:
        places = (task.place_of(error.text) for task in tasks)
        raise InputError(str(error), *next((p for p in places if p[0]), (None, None))) from None
