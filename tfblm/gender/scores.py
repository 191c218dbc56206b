"""Scores of held-out predictions, in which every lemma counts once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfblm.evaluation.intervals import interval
from tfblm.gender.task import TEST, Task


@dataclass(frozen=True)
class Scores:
    """`interval` is the accuracy's, at 95%. `loss` is cross-entropy in nats.

    `majority` is the accuracy of always naming the tested nouns' commonest gender. `chance` is
    the paper's baseline, and `corrected` is the accuracy less that.
    """

    accuracy: float
    interval: tuple[float, float]
    loss: float
    balanced_accuracy: float
    majority: float
    chance: float
    corrected: float
    nouns: int


@dataclass(frozen=True)
class Difference:
    """One accuracy less another on the same nouns, with its paired 95% interval."""

    mean: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Predictions:
    """`log_probabilities` is (rows, classes). A row's come from the fold that tests it."""

    task: Task
    log_probabilities: np.ndarray

    @classmethod
    def from_folds(cls, task: Task, folds: Sequence[np.ndarray]) -> "Predictions":
        """From each fold's log probabilities for its test part."""
        merged = np.zeros((len(task), len(task.classes)))
        merged[np.concatenate(task.rows(TEST))] = np.concatenate(folds)
        return cls(task, merged)

    @property
    def correct(self) -> np.ndarray:
        """(rows,): 1 or 0, or a share where classes tie."""
        best = self.log_probabilities == self.log_probabilities.max(axis=1, keepdims=True)
        return best[np.arange(len(best)), self.task.labels] / best.sum(axis=1)

    def scores(
        self, seed: int, among: np.ndarray | None = None, source: Task | None = None
    ) -> Scores:
        """Over the tested rows `among` those given. `source` is the task trained on, if another."""
        task = self.task
        rows = task.tested if among is None else task.tested & among
        losses = -self.log_probabilities[np.arange(len(task)), task.labels]
        first, (correct, loss) = _by_lemma(task, rows, self.correct, losses)
        labels = task.labels[first]
        shares = np.bincount(labels, minlength=len(task.classes)) / len(labels)
        chance = chance_accuracy((source or task).shares, shares)
        return Scores(
            accuracy=float(correct.mean()),
            interval=interval(correct, task.groups[first], seed),
            loss=float(loss.mean()),
            balanced_accuracy=float(np.mean([correct[labels == c].mean() for c in set(labels)])),
            majority=float(shares.max()),
            chance=chance,
            corrected=float(correct.mean()) - chance,
            nouns=len(labels),
        )

    def minus(self, other: "Predictions", seed: int) -> Difference:
        """The gain over `other`, which has the same rows and folds, resampling whole groups."""
        task = self.task
        if not np.array_equal(task.roles, other.task.roles):
            raise ValueError("a paired difference needs the same folds on both sides")
        first, (gain,) = _by_lemma(task, task.tested, self.correct - other.correct)
        return Difference(float(gain.mean()), interval(gain, task.groups[first], seed))

    def table(self) -> list[tuple[object, ...]]:
        """The tested rows, under `PREDICTION_COLUMNS`."""
        task = self.task
        predicted = self.log_probabilities.argmax(axis=1)
        return [
            (
                task.lemmas[row],
                task.words[row],
                int(task.roles[row].argmax()) + 1,
                task.classes[task.labels[row]],
                task.classes[predicted[row]],
                round(float(np.exp(self.log_probabilities[row].max())), 4),
            )
            for row in np.flatnonzero(task.tested)
        ]


PREDICTION_COLUMNS = ("lemma", "word", "fold", "gender", "predicted", "probability")


def chance_accuracy(source_shares: np.ndarray, target_shares: np.ndarray) -> float:
    """The accuracy of guessing each gender as often as it comes in the source language."""
    return float(np.dot(source_shares, target_shares))


def _by_lemma(
    task: Task, rows: np.ndarray, *values: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """A row of each lemma in the mask `rows`, and that lemma's mean of each (rows,) array."""
    _, first, lemma = np.unique(task.lemmas[rows], return_index=True, return_inverse=True)
    means = [np.bincount(lemma, value[rows]) / np.bincount(lemma) for value in values]
    return np.flatnonzero(rows)[first], means
