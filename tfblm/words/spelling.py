"""A classifier that sees an item's letters and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfblm.evaluation.folds import Fold
from tfblm.evaluation.scorer import Fitted, Rows, Scorer
from tfblm.evaluation.task import Dataset
from tfblm.words.task import LabelTask

_MOST_WEIGHTS = 2**22
_MANY_CLASSES = 100


@dataclass(frozen=True)
class SpellingClassifier(Scorer[LabelTask]):
    """Logistic regression on runs of 1 to 5 letters, with a word's ends and capital marked.

    Each spelling weighs 1, however often it occurs, since it is tested on other words. Past 100
    classes that would take hours, and naive Bayes stands in.
    """

    def fit(
        self,
        data: Dataset[LabelTask],
        folds: Sequence[Fold],
        seed: int,
        logs: Path | None,
        label: str,
    ) -> Fitted[LabelTask]:
        from sklearn.dummy import DummyClassifier
        from sklearn.feature_extraction.text import CountVectorizer
        from sklearn.linear_model import LogisticRegression
        from sklearn.naive_bayes import MultinomialNB
        from threadpoolctl import threadpool_limits

        task, count = data.task, len(data.task.classes)
        is_many = count > _MANY_CLASSES
        grams = CountVectorizer(
            analyzer="char_wb",
            ngram_range=(1, 5),
            binary=True,
            preprocessor=lambda word: word.lower() + " ^" * word[:1].isupper(),
            max_features=_MOST_WEIGHTS * (8 if is_many else 1) // count,
            dtype=np.float64,
        )
        spellings, spelled = np.unique(task.words, return_inverse=True)
        features, models = grams.fit_transform(spellings), []
        # On vectors this short, BLAS threads spend their time waiting for each other.
        with threadpool_limits(1, "blas"):
            for rows in (fold.train for fold in folds):
                pairs = spelled[rows] * count + task.labels[rows]
                pairs, times = np.unique(pairs, return_counts=True)
                own, labels = np.divmod(pairs, count)
                model = MultinomialNB() if is_many else LogisticRegression(max_iter=1000)
                model = model if np.ptp(labels) else DummyClassifier()
                models.append(
                    model.fit(features[own], labels, times / np.bincount(own, times)[own])
                )

        def score(data: Dataset[LabelTask], rows: Rows) -> list[np.ndarray]:
            table = features[spelled] if data.task is task else grams.transform(data.task.words)
            # A class that a fold never trains on gets next to no probability.
            found = [np.full((len(own), count), 1e-9) for own in rows]
            for shares, model, own in zip(found, models, rows, strict=True):
                if len(own):
                    shares[:, model.classes_] += model.predict_proba(table[own])
            return list(map(np.log, found))

        return Fitted(score)
