"""Nouns to classify, as a task."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from tfblm.errors import InputError
from tfblm.evaluation.groups import joined
from tfblm.evaluation.task import Task
from tfblm.gender.compounds import heads
from tfblm.gender.nouns import Nouns
from tfblm.io.records import digest

if TYPE_CHECKING:
    from pandas import DataFrame

MIN_PER_GENDER = 5
MIN_GROUPS = 20
COLUMNS = ("lemma", "word", "fold", "gender", "predicted", "probability")


@dataclass(frozen=True, eq=False)
class GenderTask(Task):
    """An item is a lemma or one of its occurrences, and its options are the `classes`.

    `lemmas` and `words` (what the encoder saw) are strings, `labels` index the classes, and
    `stems` number what must stay together; all are (items,).
    """

    lemmas: np.ndarray
    words: np.ndarray
    labels: np.ndarray
    stems: np.ndarray
    classes: tuple[str, ...]

    @cached_property
    def digest(self) -> str:
        return digest(*(getattr(self, name) for name in self.__dataclass_fields__))

    @property
    def answers(self) -> np.ndarray:
        return self.labels

    @cached_property
    def offered(self) -> np.ndarray:
        return np.ones((len(self.labels), len(self.classes)), bool)

    @property
    def groups(self) -> np.ndarray:
        return self.stems

    @cached_property
    def lemma_numbers(self) -> np.ndarray:
        return np.unique(self.lemmas, return_inverse=True)[1]

    @cached_property
    def weights(self) -> np.ndarray:
        """(items,): each lemma weighs 1, shared among its occurrences."""
        return 1 / np.bincount(self.lemma_numbers)[self.lemma_numbers]

    def shares(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(classes,): each gender's share of the lemmas in these rows."""
        first = np.unique(self.lemma_numbers[rows], return_index=True)[1]
        return np.bincount(self.labels[rows][first], minlength=len(self.classes)) / len(first)

    def units(self, rows: np.ndarray, fold: int) -> np.ndarray:
        return self.lemma_numbers[rows]

    def baselines(self, rows: np.ndarray) -> Mapping[str, np.ndarray]:
        return {"majority": np.tile(self.shares(rows), (len(rows), 1))}

    def with_answers(self, answers: np.ndarray) -> Self:
        return replace(self, labels=answers)

    def describe(self, frame: "DataFrame") -> dict[str, Iterable[object]]:
        rows, names = frame["item"].to_numpy(), np.array(self.classes)
        genders = (names[frame[column].to_numpy()].tolist() for column in ("answer", "choice"))
        sure = np.exp(np.array(frame["scores"].tolist(), float).max(axis=1)).round(4)
        columns = (self.lemmas[rows], self.words[rows], frame["fold"] + 1, *genders, sure.tolist())
        return dict(zip(COLUMNS, columns, strict=True)) | {"credit": frame["credit"]}

    def occurring(self, counts: Sequence[int], words: Sequence[str]) -> Self:
        """Each lemma so many times, in the forms that the encoder sees."""
        lemmas, labels, stems = (
            np.repeat(a, counts) for a in (self.lemmas, self.labels, self.stems)
        )
        return replace(
            self, lemmas=lemmas, words=np.array(words, object), labels=labels, stems=stems
        )


def without_rare_genders(nouns: Nouns) -> Nouns:
    """A gender with a noun or two, often a slip in the treebank, would swing balanced accuracy."""
    counts = nouns.classes
    return nouns.keep((counts[g] >= MIN_PER_GENDER for g in nouns.genders), "rare gender")


def make_task(nouns: Nouns, folds: int, stems: Sequence[str] | None = None) -> GenderTask:
    """Compounds of one head stay together in the `folds`, as do nouns with one of the `stems`."""
    lemmas = np.array(nouns.lemmas, object)
    names = np.array(nouns.lemmas if stems is None else stems)
    needed = max(MIN_GROUPS, folds)
    if len(nouns.classes) < 2 or len(set(names)) < needed:
        raise InputError(
            f"a probe needs {needed} unrelated nouns, and two genders with {MIN_PER_GENDER} each; "
            f"found {nouns.classes or 'none'}, after leaving out {nouns.dropped or 'none'}"
        )
    written = [nouns.compounds.get(lemma, lemma) for lemma in nouns.lemmas]
    groups = joined(names, np.array(heads(written, nouns.genders)))
    if (count := groups.max() + 1) < max(folds, 3):
        raise InputError(
            f"nouns with one head or ending stay in one fold, and these have only {count}; "
            f"a probe on {folds} folds needs {max(folds, 3)}"
        )
    classes, labels = np.unique(nouns.genders, return_inverse=True)
    return GenderTask(lemmas, lemmas, labels, groups, tuple(classes.tolist()))
