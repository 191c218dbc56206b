"""A study's problems, splits and probe design, all settled before any model loads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path

import numpy as np

from tfblm.blm.cells import TEST
from tfblm.blm.families import find_groups
from tfblm.blm.problems import Problems, join
from tfblm.blm.readers import data_files, read_problems
from tfblm.blm.settings import Settings
from tfblm.blm.splits import Split, make_splits
from tfblm.encoders.pooling import WAVES
from tfblm.encoders.protocol import SentenceEncoder, TextError, View
from tfblm.encoders.registry import load_sentence_encoder, view_of
from tfblm.encoders.store import embed_sentences
from tfblm.errors import InputError
from tfblm.probes.design import Design, choose_grid, kernel_for
from tfblm.probes.registry import PROBES

HELD_OUT = "held-out"

_BUILT_IN_PROBLEMS = 2400
_BUILT_IN_EPOCHS = 40


@dataclass(frozen=True)
class TestSet:
    """`rows` has the tested problems for each run."""

    name: str
    rows: list[np.ndarray]


@dataclass(frozen=True)
class Experiment:
    """`problems` has the data and then each test set, and `settings` has its defaults filled in.

    `groups` numbers each problem's family within its set, for resampling.
    """

    settings: Settings
    files: list[Path]
    problems: Problems
    groups: np.ndarray
    splits: list[Split]
    held_out: str
    tests: list[TestSet]
    encoder: SentenceEncoder
    views: list[View]
    design: Design

    @property
    def used(self) -> np.ndarray:
        """(sentences,): whether any run trains, validates or tests on each."""
        parts = [s.seen for s in self.splits] + [rows for t in self.tests for rows in t.rows]
        used = np.zeros(len(self.problems.sentences), bool)
        for rows in parts:
            used[self.problems.sentences_in(rows)] = True
        return used

    def encode(self, rows: np.ndarray) -> np.ndarray:
        """(rows, views * width): the vectors of these sentences, through the cache."""
        return self._vectors([self.problems.sentences[row] for row in rows])

    def embed(self) -> np.ndarray:
        """(sentences + 1, views * width), after which the encoder gives up its memory.

        Sentences that no run uses are left at zero, unencoded. So is the last row, a spare one.
        """
        pairs = zip(self.problems.sentences, self.used, strict=True)
        table = self._vectors([*(text if used else None for text, used in pairs), None])
        if unload := getattr(self.encoder, "unload", None):
            unload()
        return table

    def _vectors(self, texts: Sequence[str | None]) -> np.ndarray:
        try:
            return embed_sentences(self.encoder, texts, self.views).reshape(len(texts), -1)
        except TextError as error:
            raise InputError(str(error), *self.problems.place_of(error.text)) from None


def prepare(settings: Settings, folder: Path) -> Experiment:
    """Read, check and split. With no data, the built-in set is written into `folder`."""
    if settings.data is None:
        from tfblm.blm.generator import generate

        source = generate(folder / "problems.csv", problems=_BUILT_IN_PROBLEMS, overwrite=True).path
        # Split by family instead, so that each run holds out different ones.
        data = read_problems(source).unsplit()
        settings = replace(settings, epochs=settings.epochs or _BUILT_IN_EPOCHS)
    else:
        source, data = settings.data, read_problems(settings.data)
    sets = [data, *(tested_part(read_problems(path)) for path in settings.test)]
    problems = join(sets)
    found = list(map(find_groups, sets))
    splits, held_out = make_splits(
        data, settings.split, settings.runs, settings.seed, settings.train_size, found[0]
    )

    tests = [TestSet(HELD_OUT, [split.test for split in splits])]
    ends = np.cumsum([len(problems) for problems in sets])
    for path, start, end in zip(settings.test, ends, ends[1:], strict=False):
        tests.append(TestSet(str(path), [np.arange(start, end)] * settings.runs))
    groups = np.concatenate([own.index for own in found])
    if held_out == "given":
        # The test part may be mixed where the training part is not.
        groups[splits[0].test] = find_groups(data.take(splits[0].test)).index

    encoder = load_sentence_encoder(settings.encoder, settings.precision)
    views = _views(settings, encoder)
    design = replace(_design(settings, data.context.shape[1], encoder.width), views=len(views))
    probe = PROBES[settings.probe]
    settings = replace(
        settings,
        epochs=settings.epochs or probe.epochs,
        learning_rate=settings.learning_rate or probe.learning_rate,
    )
    files = [file for path in (source, *settings.test) for file in data_files(path)]
    return Experiment(
        settings, files, problems, groups, splits, held_out, tests, encoder, views, design
    )


def tested_part(problems: Problems) -> Problems:
    rows = np.flatnonzero(problems.part == TEST)
    return problems.take(rows) if len(rows) else problems


def _views(settings: Settings, encoder: SentenceEncoder) -> list[View]:
    """The last layer's CLS or, for a probe that takes several, the views that hold most grammar."""
    if not PROBES[settings.probe].projects:
        return [view_of(encoder, settings.layer, settings.pooling or "cls")]
    middle = [ceil(encoder.depth / 2), ceil(encoder.depth * 2 / 3)]
    layers = middle if settings.layer is None else [settings.layer]
    poolings = [settings.pooling] if settings.pooling else list(WAVES)
    views = [view_of(encoder, layer, pooling) for layer in layers for pooling in poolings]
    if settings.layer is None and "mean" in poolings:
        # Which words there are, before any context blurs them.
        views.insert(0, view_of(encoder, 0, "mean"))
    return list(dict.fromkeys(views))


def _design(settings: Settings, sentences: int, width: int) -> Design:
    if width < (least := PROBES[settings.probe].least_width):
        raise InputError(f"{settings.probe} needs at least {least} dimensions, not {width}")
    kernel = settings.kernel or kernel_for(width)
    grid = choose_grid(width, kernel, settings.grid)
    return Design(sentences, width, grid, kernel, settings.latent, settings.loss, settings.beta)
