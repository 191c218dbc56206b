"""The gender classifier, which trains a copy for each fold at once, and spelling's classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from tfblm.backend.arrays import new_table
from tfblm.evaluation.folds import Fold
from tfblm.evaluation.scorer import Fitted, Rows, Scorer, Training
from tfblm.evaluation.task import Dataset
from tfblm.gender.alignment import unit
from tfblm.gender.summaries import log_classifier
from tfblm.gender.task import GenderTask
from tfblm.training.examples import Examples

LOSS_FLOOR = 0.03
"""A noun that is right with 97% confidence teaches no more. Without a floor, a fold whose few
validation nouns are all right would grow surer of them for ever, and never stop early."""

_ROOM = 2**15
"""A table's rows are rounded up to this, so that every language runs on one compiled graph."""

NounData = Dataset[GenderTask]


@dataclass(frozen=True)
class GenderClassifier(Scorer[GenderTask]):
    """Its scores are log probabilities. `hidden=None` is twice the input's width."""

    hidden: int | None
    epochs: int
    patience: int
    batch_size: int
    learning_rate: float

    def build(self, folds: int, width: int, classes: int) -> Any:
        from tfblm.backend import keras  # noqa: F401  (First, to load it without its noise.)
        from tfblm.probes.gender_classifier import gender_classifier

        return gender_classifier(folds, width, self.hidden or 2 * width, classes, LOSS_FLOOR)

    def fit(
        self, data: NounData, folds: Sequence[Fold], seed: int, logs: Path | None, label: str
    ) -> Fitted[GenderTask]:
        from tfblm.training.trainer import Schedule, shared_trainer  # isort: skip
        from tfblm.probes.gender_classifier import member_model

        task, (count, width) = data.task, data.table.shape
        table = new_table(count + -count % _ROOM, width)
        table[:count] = unit(data.table)
        sizes = (len(folds), width, len(task.classes))
        schedule = Schedule(self.epochs, self.batch_size, self.learning_rate, self.patience)
        build = partial(self.build, *sizes)
        trainer = shared_trainer(("gender", self.hidden, sizes), build, table.shape, schedule)
        train, validation = [f.train for f in folds], [f.validation for f in folds]
        history = trainer.fit(
            self._examples(task, train),
            self._examples(task, validation),
            seed=seed,
            logs=logs,
            label=label,
            table=table,
            preset={"scaling": _scaling(table[:count], task.weights, folds)},
        )

        def score(data: NounData, rows: Rows) -> list[np.ndarray]:
            vectors = table if data.task is task else unit(data.table).astype("float32")
            outputs = trainer.predict(self._examples(data.task, rows), vectors)["log_probabilities"]
            return [outputs[: len(own), fold] for fold, own in enumerate(rows)]

        probe = trainer.probe
        parameters = sum(prod(weight.shape) for weight in probe.trainable_weights)
        return Fitted(
            score,
            Training(parameters, history.seconds, int(history.best_epoch[0])),
            model=lambda: probe,
            # The first fold's classifier stands for all, to save room.
            save=lambda file: member_model(probe, 0).save(file),
            log=lambda logs, tests: log_classifier(
                probe, next(test for test in tests.values() if test.data is data), logs
            ),
        )

    def _examples(self, task: GenderTask, parts: Rows) -> Examples:
        """(examples, folds) arrays, in which each part ends in weightless rows."""
        lengths = np.array([len(rows) for rows in parts])
        # Whole batches, so that every language and part runs on the same compiled graph.
        count = lengths.max() + -lengths.max() % self.batch_size
        rows = np.stack([np.resize(rows, count) for rows in parts], axis=1)
        real = np.arange(count)[:, None] < lengths
        return {"vector": rows, "gender": task.labels[rows], "weight": task.weights[rows] * real}


def _scaling(vectors: np.ndarray, weights: np.ndarray, folds: Sequence[Fold]) -> list[np.ndarray]:
    """Each fold's centre and scale, (folds, width), from all the nouns that it doesn't hold out.

    Those are more than it trains on only in an online code, whose first blocks are too small to
    scale by. The result has a length of about 1, so that one learning rate suits every width.
    """
    shares = np.tile(weights, (len(folds), 1))
    for own, fold in zip(shares, folds, strict=True):
        own[fold.validation] = own[fold.test] = 0
    shares /= shares.sum(axis=1, keepdims=True)
    centre = shares @ vectors
    variance = np.maximum(shares @ np.square(vectors, dtype=np.float64) - centre**2, 0)
    # The floor keeps a dimension that barely varies in training from blowing up in testing.
    floor = 0.01 * variance.mean(axis=1, keepdims=True) + 1e-8
    return [centre, ((variance + floor) * vectors.shape[1]) ** -0.5]


@dataclass(frozen=True)
class SpellingClassifier(Scorer[GenderTask]):
    """Logistic regression on the words' runs of 1 to 5 letters, with both ends marked."""

    def fit(
        self, data: NounData, folds: Sequence[Fold], seed: int, logs: Path | None, label: str
    ) -> Fitted[GenderTask]:
        from sklearn.dummy import DummyClassifier
        from sklearn.feature_extraction.text import CountVectorizer
        from sklearn.linear_model import LogisticRegression
        from threadpoolctl import threadpool_limits

        task, grams = (
            data.task,
            CountVectorizer(analyzer="char_wb", ngram_range=(1, 5), binary=True),
        )
        features, models = grams.fit_transform(task.words).astype(np.float64), []
        for rows in (fold.train for fold in folds):
            varied = len(np.unique(task.labels[rows])) > 1
            model = LogisticRegression(max_iter=1000) if varied else DummyClassifier()
            # On vectors this short, BLAS threads spend their time waiting for each other.
            with threadpool_limits(1, "blas"):
                models.append(model.fit(features[rows], task.labels[rows], task.weights[rows]))

        def score(data: NounData, rows: Rows) -> list[np.ndarray]:
            # A gender that a fold never trains on gets next to no probability.
            found = [np.full((len(own), len(task.classes)), 1e-9) for own in rows]
            for shares, model, own in zip(found, models, rows, strict=True):
                shares[:, model.classes_] += model.predict_proba(
                    grams.transform(data.task.words[own])
                )
            return list(map(np.log, found))

        return Fitted(score)
