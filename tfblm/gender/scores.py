"""A gender system's scores, from the predictions table."""

import numpy as np
from pandas import DataFrame

from tfblm.evaluation import scores
from tfblm.evaluation.predictions import baselines
from tfblm.results.gender import GenderScores
from tfblm.words.task import LabelTask


def gender_scores(
    task: LabelTask, frame: DataFrame, source: LabelTask | None = None
) -> GenderScores:
    """`source` is the task that was trained on, if that is another."""
    accuracy = scores.accuracy(frame)
    chance = chance_accuracy((source or task).shares(), task.shares(frame["item"].to_numpy()))
    return GenderScores(
        accuracy=accuracy,
        interval=scores.accuracy_interval(frame),
        loss=scores.cross_entropy(frame),
        balanced_accuracy=scores.balanced_accuracy(frame),
        majority=scores.accuracy(baselines(task, frame)["majority"]),
        chance=chance,
        corrected=accuracy - chance,
        nouns=frame["unit"].nunique(),
    )


def chance_accuracy(source_shares: np.ndarray, target_shares: np.ndarray) -> float:
    """The accuracy of guessing each gender as often as it comes in the source language."""
    return float(np.dot(source_shares, target_shares))
