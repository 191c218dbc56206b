"""A gender classifier in TensorBoard: its errors by kind, its weights and what it learned."""

from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from tfblm.evaluation.scorer import Scored
from tfblm.evaluation.scores import credit
from tfblm.gender.alignment import unit
from tfblm.gender.task import GenderTask
from tfblm.probes.design import choose_grid, kernel_for
from tfblm.training.summaries import Points, principal_components, write_summaries

_MAX_NOUNS = 500
_COMPONENTS = 16
_UNITS = 8


def log_classifier(probe: Any, test: Scored[GenderTask], logs: Path) -> None:
    """The scalars cover every fold. The pictures and points are of the first, which is saved."""
    task, vectors, tested = test.data.task, test.data.table, np.concatenate(test.rows)
    scores, shares = np.zeros(task.offered.shape), np.zeros(len(vectors))
    scores[tested] = np.concatenate(test.scores)
    shares[tested], predicted = task.weights[tested] / task.weights[tested].sum(), scores.argmax(1)
    scalars = {"test accuracy/nouns": float(credit(scores, task.offered, task.labels) @ shares)}
    for (i, gender), (j, other) in permutations(enumerate(task.classes), 2):
        wrong = (task.labels == i) & (predicted == j)
        scalars[f"errors in nouns/{gender} as {other}"] = float(shares[wrong].sum())

    width, vectors = vectors.shape[1], unit(vectors)
    grid = choose_grid(width, kernel_for(width), None)
    images = {
        f"grids/mean of {gender}, less that of all": np.reshape(
            vectors[task.labels == i].mean(axis=0) - vectors.mean(axis=0), (1, 1, *grid)
        )
        for i, gender in enumerate(task.classes)
        if np.any(task.labels == i)
    }
    hidden, classes = probe.get_layer("hidden"), probe.get_layer("classes")
    kernel = hidden.kernel.numpy()[0]
    strongest = np.argsort(-np.ptp(classes.kernel.numpy()[0], axis=1))[:_UNITS]
    images["kernels/strongest hidden units"] = kernel.T[strongest].reshape(1, -1, *grid)

    rows = np.random.default_rng(0).permutation(test.rows[0])[:_MAX_NOUNS]
    scaling = probe.get_layer("scaling")
    scaled = (vectors[rows] - scaling.centre.numpy()[0]) * scaling.scale.numpy()[0]
    activations = np.maximum(scaled @ kernel + hidden.bias.numpy()[0], 0)
    genders, named = (np.array(task.classes)[a[rows]] for a in (task.labels, predicted))
    labels = {
        "word": task.words[rows].tolist(),
        "gender": genders.tolist(),
        "error kind": [
            "correct" if a == b else f"{a} as {b}" for a, b in zip(genders, named, strict=True)
        ],
    }
    write_summaries(
        logs, 0, scalars, images, Points(principal_components(activations, _COMPONENTS)[0], labels)
    )
