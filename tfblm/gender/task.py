"""Nouns to classify, and the folds that keep each of them on one side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tfblm.errors import InputError
from tfblm.gender.nouns import Nouns
from tfblm.gender.settings import ProbeSettings

TRAIN, VALIDATION, TEST = range(3)
MIN_PER_GENDER = 5
MIN_GROUPS = 20


@dataclass(frozen=True)
class Task:
    """A row for each vector to classify. A lemma has one row, or one for each occurrence.

    `lemmas` and `words` (what the encoder saw) are strings, `labels` index `classes`, and
    `groups` number what must stay together; all are (rows,). `roles` is (rows, folds): TRAIN,
    VALIDATION or TEST. No row is tested twice.
    """

    lemmas: np.ndarray
    words: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    roles: np.ndarray
    classes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def tested(self) -> np.ndarray:
        return np.any(self.roles == TEST, axis=1)

    @property
    def weights(self) -> np.ndarray:
        """(rows,): each lemma weighs 1, shared among its rows."""
        _, lemma, counts = np.unique(self.lemmas, return_inverse=True, return_counts=True)
        return 1 / counts[lemma]

    @property
    def shares(self) -> np.ndarray:
        """(classes,): each gender's share of the lemmas."""
        totals = np.bincount(self.labels, self.weights, len(self.classes))
        return totals / totals.sum()

    def rows(self, role: int) -> list[np.ndarray]:
        """For each fold, the rows in this role."""
        return [np.flatnonzero(column == role) for column in self.roles.T]

    def repeat(self, counts: Sequence[int]) -> "Task":
        """Each row so many times, all in its own folds."""
        arrays = (self.lemmas, self.words, self.labels, self.groups, self.roles)
        lemmas, words, labels, groups, roles = (np.repeat(a, counts, axis=0) for a in arrays)
        return Task(lemmas, words, labels, groups, roles, self.classes)

    def spelled(self, words: Sequence[str]) -> "Task":
        """With the forms that the encoder saw, where they are not the lemmas."""
        return replace(self, words=np.array(words, object))


def without_rare_genders(nouns: Nouns) -> Nouns:
    """A gender with a noun or two, often a slip in the treebank, would swing balanced accuracy."""
    counts = nouns.classes
    return nouns.keep((counts[g] >= MIN_PER_GENDER for g in nouns.genders), "rare gender")


def make_task(nouns: Nouns, settings: ProbeSettings, groups: Sequence[str] | None = None) -> Task:
    """Stratified folds. Nouns with the same entry in `groups`, such as a stem, stay together."""
    lemmas = np.array(nouns.lemmas, object)
    names, group = np.unique(lemmas if groups is None else groups, return_inverse=True)
    needed = max(MIN_GROUPS, settings.folds)
    if len(nouns.classes) < 2 or len(names) < needed:
        raise InputError(
            f"a probe needs {needed} unrelated nouns, and two genders with {MIN_PER_GENDER} each; "
            f"found {nouns.classes or 'none'}, after leaving out {nouns.dropped or 'none'}"
        )
    classes, labels = np.unique(nouns.genders, return_inverse=True)
    roles = stratified_folds(labels, group, settings.folds, settings.seed)
    return Task(lemmas, lemmas, labels, group, roles, tuple(classes.tolist()))


def stratified_folds(labels: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Roles, (rows, folds). A ninth of what a fold doesn't test is its validation part.

    `groups` count from 0. One fold stands for the first of ten: a 90:10 split.
    """
    random = np.random.default_rng(seed)
    counts = np.zeros((groups.max() + 1, labels.max() + 1), int)
    np.add.at(counts, (groups, labels), 1)

    def deal(among: np.ndarray, hands: int) -> list[np.ndarray]:
        # Dealt in turn from a deck sorted by gender and size, every hand gets its share of both.
        deck = random.permutation(among)
        deck = deck[np.lexsort((counts[deck].sum(axis=1), counts[deck].argmax(axis=1)))]
        return [deck[hand::hands] for hand in range(hands)]

    roles = np.full((len(counts), folds), TRAIN, np.int8)
    tests = deal(np.arange(len(counts)), folds if folds > 1 else 10)
    for column, test in zip(roles.T, tests, strict=False):
        column[test] = TEST
        column[deal(np.flatnonzero(column == TRAIN), 9)[0]] = VALIDATION
    return roles[groups]
