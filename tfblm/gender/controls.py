"""Checks on whether a gender score says anything about the vectors. All use the probe's folds."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from tfblm.gender.classifiers import FoldClassifiers
from tfblm.gender.scores import Difference, Predictions, Scores
from tfblm.gender.task import TEST, TRAIN, Task

PORTIONS = (1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
"""Where the blocks of the online code end, as shares of a fold's training part."""


@dataclass(frozen=True)
class Baseline:
    """A rival's scores and the probe's `gain` on it. It `fires` if the gain may be 0 or less."""

    scores: Scores
    gain: Difference
    fires: bool


@dataclass(frozen=True)
class DescriptionLength:
    """Bits a lemma to send the training labels, averaged over folds.

    `compression` is a uniform code's length over `bits`. `prior_bits` is the same online code
    with the genders' shares alone, and no vectors. It `fires` unless every fold beats that.
    """

    bits: float
    prior_bits: float
    compression: float
    fires: bool


@dataclass(frozen=True)
class Controls:
    """The gain on `control_task` is Hewitt and Liang's selectivity."""

    control_task: Baseline
    description_length: DescriptionLength
    spelling: Baseline


def run_controls(
    classifiers: FoldClassifiers, name: str, probe: Predictions, spelling: Predictions
) -> Controls:
    """All three for the vectors `name`. This trains `classifiers` anew."""
    return Controls(
        control_task(classifiers, name, probe),
        description_length(classifiers, name, probe.task),
        compare(probe, spelling, classifiers.settings.seed),
    )


def compare(probe: Predictions, rival: Predictions, seed: int) -> Baseline:
    gain = probe.minus(rival, seed)
    return Baseline(rival.scores(seed), gain, gain.interval[0] <= 0)


def control_task(classifiers: FoldClassifiers, name: str, probe: Predictions) -> Baseline:
    """The same probe, with the genders shuffled among the lemmas (Hewitt and Liang 2019)."""
    task, seed = probe.task, classifiers.settings.seed
    _, first, lemma = np.unique(task.lemmas, return_index=True, return_inverse=True)
    # Not the stream that dealt the folds, or the new labels would follow the folds' order.
    labels = np.random.default_rng([seed, 1]).permutation(task.labels[first])[lemma]
    shuffled = replace(task, labels=labels)
    classifiers.fit(name, shuffled)
    return compare(probe, classifiers.predict(name, shuffled), seed)


def description_length(classifiers: FoldClassifiers, name: str, task: Task) -> DescriptionLength:
    """Each block of labels is coded by a probe trained on those before (Voita and Titov 2020)."""
    classes, weights = len(task.classes), task.weights
    # Blocks hold whole groups, so that no lemma is coded by a probe that has seen it.
    random = np.random.default_rng([classifiers.settings.seed, 2])
    place = random.permutation(task.groups.max() + 1)[task.groups]
    parts = task.rows(TRAIN)
    known = [
        [rows[place[rows] <= np.quantile(place[rows], share, method="lower")] for rows in parts]
        for share in PORTIONS
    ]
    nats = np.array([weights[rows].sum() for rows in known[0]]) * np.log(classes)
    prior_nats = nats.copy()
    for sent, following in pairwise(known):
        blocks = [np.setdiff1d(b, a) for a, b in zip(sent, following, strict=True)]
        if not any(map(len, blocks)):
            continue
        classifiers.fit(name, task, sent)
        for fold, coded in enumerate(classifiers.log_probabilities(name, task, blocks)):
            block, before = blocks[fold], sent[fold]
            labels = task.labels[block]
            counts = np.bincount(task.labels[before], weights[before], classes) + 0.5
            nats[fold] -= weights[block] @ coded[np.arange(len(block)), labels]
            prior_nats[fold] -= weights[block] @ np.log(counts / counts.sum())[labels]
    lemmas = np.array([weights[rows].sum() for rows in parts])
    bits, prior_bits = (float(np.mean(n / lemmas / np.log(2))) for n in (nats, prior_nats))
    compression = float(np.log2(classes)) / bits
    return DescriptionLength(bits, prior_bits, compression, bool(np.any(nats >= prior_nats)))


def spelling_predictions(task: Task) -> Predictions:
    """Logistic regression on the words' runs of 1 to 5 letters, with both ends marked."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.linear_model import LogisticRegression

    grams = CountVectorizer(analyzer="char_wb", ngram_range=(1, 5), binary=True)
    features = grams.fit_transform(task.words).astype(np.float64)
    weights = task.weights
    folds = []
    for train, test in zip(task.rows(TRAIN), task.rows(TEST), strict=True):
        # A gender that a fold never trains on gets next to no probability.
        probabilities = np.full((len(test), len(task.classes)), 1e-9)
        seen = np.unique(task.labels[train])
        if len(seen) > 1:
            model = LogisticRegression(max_iter=1000)
            model.fit(features[train], task.labels[train], weights[train])
            probabilities[:, seen] += model.predict_proba(features[test])
        else:
            probabilities[:, seen] = 1
        folds.append(np.log(probabilities))
    return Predictions.from_folds(task, folds)
