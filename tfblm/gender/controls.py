"""Checks on whether a gender score says anything about the vectors. All use the probe's folds."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tfblm.evaluation import scores
from tfblm.evaluation.predictions import Predictions
from tfblm.evaluation.spec import HELD_OUT, Part, Spec
from tfblm.evaluation.vectors import FixedVectors
from tfblm.gender.scorer import SpellingClassifier
from tfblm.gender.scores import gender_scores
from tfblm.gender.task import GenderTask
from tfblm.results.gender import Baseline, DescriptionLength, GenderControls

PORTIONS = (1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
"""Where the blocks of the online code end, as shares of a fold's training part."""
SHUFFLED, SPELLING, BLOCK = "control_task", "spelling", "block"

_NO_VECTORS = FixedVectors(np.zeros((0, 0), "float32"))


def control_specs(task: GenderTask, probe: Spec, every: bool) -> Iterator[Spec]:
    """Spelling alone or `every` control. Their systems are named as "sv: spelling"."""

    def control(name: str, rows: list[np.ndarray] | None = None, **changes: object) -> Spec:
        spec = replace(probe, logs=None, weights=None, optional=True, label="", **changes)  # type: ignore[arg-type]
        part = Part(spec.task, spec.vectors, rows or [fold.test for fold in probe.folds])
        return replace(spec, system=f"{probe.system}: {name}", parts={HELD_OUT: part})

    yield control(SPELLING, scorer=SpellingClassifier(), vectors=_NO_VECTORS)
    if not every:
        return
    yield control(SHUFFLED, task=_shuffled(task, probe.seed))
    for number, (sent, blocks) in enumerate(_blocks(task, probe)):
        folds = tuple(
            replace(fold, train=rows) for fold, rows in zip(probe.folds, sent, strict=True)
        )
        yield control(f"{BLOCK} {number + 1}", blocks, folds=folds)


def control_results(
    task: GenderTask, probe: Spec, own: str, predictions: Predictions
) -> GenderControls:
    """`own` names the set of the probe's own test nouns."""

    def baseline(name: str, task: GenderTask) -> Baseline:
        theirs = predictions.of(f"{probe.system}: {name}", HELD_OUT)
        gain = scores.difference(predictions.of(probe.system, own), theirs)
        return Baseline(gender_scores(task, theirs), gain, gain.interval[0] <= 0)

    return GenderControls(
        baseline(SHUFFLED, _shuffled(task, probe.seed)),
        _description_length(task, probe, predictions),
        baseline(SPELLING, task),
    )


def _shuffled(task: GenderTask, seed: int) -> GenderTask:
    """The genders shuffled among the lemmas: Hewitt and Liang's (2019) control task."""
    first = np.unique(task.lemma_numbers, return_index=True)[1]
    # Not the stream that dealt the folds, or the new labels would follow the folds' order.
    labels = np.random.default_rng([seed, 1]).permutation(task.labels[first])
    return task.with_answers(labels[task.lemma_numbers])


def _blocks(task: GenderTask, probe: Spec) -> Iterator[tuple[list[np.ndarray], list[np.ndarray]]]:
    """For each step of the online code and each fold, the rows sent so far and the next block."""
    # Blocks hold whole groups, so that no lemma is coded by a probe that has seen it.
    place = np.random.default_rng([probe.seed, 2]).permutation(task.groups.max() + 1)[task.groups]
    parts = [fold.train for fold in probe.folds]
    known = [
        [rows[place[rows] <= np.quantile(place[rows], share, method="lower")] for rows in parts]
        for share in PORTIONS
    ]
    for sent, following in pairwise(known):
        if any(map(len, blocks := list(map(np.setdiff1d, following, sent)))):
            yield sent, blocks


def _description_length(
    task: GenderTask, probe: Spec, predictions: Predictions
) -> DescriptionLength:
    """Each block of labels is coded by a probe trained on those before (Voita and Titov 2020)."""
    classes, weights, steps = len(task.classes), task.weights, list(_blocks(task, probe))
    nats = np.array([weights[rows].sum() for rows in steps[0][0]]) * np.log(classes)
    prior_nats = nats.copy()
    for number, (sent, _) in enumerate(steps):
        frame = predictions.of(f"{probe.system}: {BLOCK} {number + 1}", HELD_OUT)
        for fold, coded in frame.groupby("fold"):
            block, before = coded["item"].to_numpy(), sent[fold]
            counts = np.bincount(task.labels[before], weights[before], classes) + 0.5
            nats[fold] += weights[block].sum() * scores.cross_entropy(coded)
            prior_nats[fold] -= weights[block] @ np.log(counts / counts.sum())[task.labels[block]]
    lemmas = np.array([weights[fold.train].sum() for fold in probe.folds])
    bits, prior_bits = (float(np.mean(n / lemmas / np.log(2))) for n in (nats, prior_nats))
    compression = float(np.log2(classes)) / bits
    return DescriptionLength(bits, prior_bits, compression, bool(np.any(nats >= prior_nats)))
