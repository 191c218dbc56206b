"""Cross-validating the gender classifier: the step that all the gender studies share."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tfblm.evaluation.runs import RunFolder
from tfblm.gender.boards import log_classifier
from tfblm.gender.classifiers import FoldClassifiers
from tfblm.gender.controls import Controls, run_controls, spelling_predictions
from tfblm.gender.scores import PREDICTION_COLUMNS, Predictions, Scores
from tfblm.gender.settings import ProbeSettings
from tfblm.gender.task import Task


@dataclass(frozen=True)
class Validation:
    """`a.predictions.minus(b.predictions, seed)` is the paired difference between two systems."""

    scores: Scores
    predictions: Predictions
    controls: Controls | None


def cross_validate(
    vectors: Mapping[str, np.ndarray], task: Task, settings: ProbeSettings, run: RunFolder
) -> dict[str, Validation]:
    """Probe each named table of vectors, (rows of `task`, width), on the same folds.

    The run gets weights/NAME.keras and logs/NAME for each, and one predictions.csv.
    """
    classifiers = FoldClassifiers(vectors, len(task.classes), settings)
    spelling = spelling_predictions(task) if settings.controls else None
    results = {}
    for name in vectors:
        classifiers.fit(name, task, logs=run.logs(name))
        classifiers.save(run.weights(name))
        predictions = classifiers.predict(name, task)
        log_classifier(classifiers.probe, vectors[name], predictions, run.logs(name))
        controls = run_controls(classifiers, name, predictions, spelling) if spelling else None
        results[name] = Validation(predictions.scores(settings.seed), predictions, controls)
    run.write_predictions(
        ("system", *PREDICTION_COLUMNS),
        ((name, *row) for name, result in results.items() for row in result.predictions.table()),
    )
    return results
