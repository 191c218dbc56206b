"""A BLM system's scores, from the predictions table."""

from collections.abc import Sequence

import numpy as np
from pandas import DataFrame

from tfblm.blm.baselines import chance
from tfblm.blm.error_analysis import error_shares
from tfblm.blm.splits import overlap
from tfblm.blm.task import BlmTask
from tfblm.evaluation import scores
from tfblm.evaluation.predictions import Predictions, baselines
from tfblm.evaluation.spec import VALIDATION, Spec
from tfblm.results.blm import PairedScore, Score, Validated


def validated(
    predictions: Predictions, specs: Sequence[Spec], controls: Sequence[str] = ()
) -> Validated:
    """Of one system, whose `specs` are its runs. `controls` name other systems."""
    validation = predictions.of(specs[0].system, VALIDATION)
    tests = (name for name in specs[0].parts if name != VALIDATION)
    found = tuple(_score(predictions, specs, name, controls) for name in tests)
    return Validated(scores.accuracy(validation), scores.fold_accuracies(validation), found)


def paired(ours: DataFrame, theirs: DataFrame) -> PairedScore:
    lead = scores.difference(ours, theirs)
    return PairedScore(scores.accuracy(theirs), lead.mean, lead.interval, lead.interval[0] > 0)


def _score(
    predictions: Predictions, specs: Sequence[Spec], name: str, controls: Sequence[str]
) -> Score:
    frame, trained, task = (
        predictions.of(specs[0].system, name),
        specs[0].task,
        specs[0].parts[name].task,
    )
    assert isinstance(trained, BlmTask) and isinstance(task, BlmTask)
    tested, runs = task.problems.take(frame["item"].to_numpy()), scores.fold_accuracies(frame)
    others = baselines(task, frame) | {other: predictions.of(other, name) for other in controls}
    compared = {other: paired(frame, theirs) for other, theirs in others.items()}
    overlaps = [
        overlap(trained.problems, spec.folds[0].seen, spec.parts[name].rows[0], task.problems)
        for spec in specs
    ]
    shares = scores.picks(scores.option_scores(frame)) * scores.weights(frame)[:, None]
    return Score(
        name=name,
        accuracy=scores.accuracy(frame),
        std=float(np.std(runs, ddof=1)) if len(runs) > 1 else None,
        interval=scores.accuracy_interval(frame),
        runs=runs,
        problems=round(len(frame) / len(runs)),
        overlap=float(np.mean(overlaps)),
        chance=scores.mean(frame, chance(tested)),
        answer_only=compared["answer-only"].accuracy,
        errors=error_shares(tested, shares),
        controls=compared,
    )
