"""The components that turn a set of BLM problems into cached vectors."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from tfblm.blm.audit import inspect
from tfblm.blm.experiment import tested_part
from tfblm.blm.generator import generate
from tfblm.blm.readers import read_problems
from tfblm.encoders.protocol import TextError, View
from tfblm.encoders.registry import load_sentence_encoder
from tfblm.encoders.store import SHARD_ROWS, embed_sentences
from tfblm.errors import InputError
from tfblm.io.files import read_json
from tfblm.io.records import write_record
from tfblm.pipeline.artifacts import Step, Store
from tfblm.pipeline.inputs import Files, Model


@dataclass(frozen=True)
class Examples(Step):
    """A set of problems, read from files or generated with these options, and its audit.

    Its sentences are listed in shards: those of "all" problems, and of any part marked "tested".
    """

    source: Files | dict[str, Any]

    def path(self, store: Store) -> Path:
        given = isinstance(self.source, Files) and self.source.unchanged()
        return given[0] if given else store.folder(self) / "problems.csv"

    def run(self, store: Store) -> dict[str, Any]:
        if isinstance(self.source, dict):
            generate(self.path(store), **self.source)
        problems = read_problems(self.path(store))
        shards = {}
        tested = tested_part(problems)
        parts = {"all": problems} | ({"tested": tested} if len(tested) < len(problems) else {})
        for part, kept in parts.items():
            used = np.unique(kept.sentences_in(np.arange(len(kept))))
            texts = [kept.sentences[row] for row in used]
            starts = range(0, len(texts), SHARD_ROWS)
            for number, start in enumerate(starts):
                write_record(self.shard(store, part, number), texts[start : start + SHARD_ROWS])
            shards[part] = len(starts)
        return {"shards": shards, "audit": inspect(self.path(store))}

    def shard(self, store: Store, part: str, number: int) -> Path:
        return store.folder(self) / part / f"{number}.json"


@dataclass(frozen=True)
class Embedding(Step):
    """One shard of sentences, put in the embedding cache.

    The cache saves so many at once, so a kill can't change which sentences share a batch.
    """

    examples: Examples
    part: str
    number: int
    model: Model
    precision: str
    views: tuple[View, ...]

    def run(self, store: Store) -> dict[str, Any]:
        texts = read_json(self.examples.shard(store, self.part, self.number))
        try:
            embed_sentences(_encoder(self.model, self.precision), texts, self.views)
        except TextError as error:
            place = read_problems(self.examples.path(store)).place_of(error.text)
            raise InputError(str(error), *place) from None
        return {"sentences": len(texts)}


@lru_cache(maxsize=1)
def _encoder(model: Model, precision: str) -> Any:
    return load_sentence_encoder(model.name, precision)
