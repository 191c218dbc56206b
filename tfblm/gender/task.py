"""Nouns to classify, as a task."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tfblm.errors import InputError
from tfblm.evaluation.groups import joined
from tfblm.gender.nouns import Nouns
from tfblm.words.compounds import heads
from tfblm.words.task import LabelTask

if TYPE_CHECKING:
    from pandas import DataFrame

MIN_PER_GENDER = 5
MIN_GROUPS = 20


class GenderTask(LabelTask):
    """An item is a lemma or one of its occurrences. Each lemma counts once."""

    label_name, items_name = "gender", "nouns"

    def units(self, rows: np.ndarray, fold: int) -> np.ndarray:
        return self.lemma_numbers[rows]

    def describe(self, frame: "DataFrame") -> dict[str, Iterable[object]]:
        return {name: cells for name, cells in super().describe(frame).items() if name != "item"}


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
