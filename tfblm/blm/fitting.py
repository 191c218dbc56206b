"""Training an experiment's probe, run by run, and scoring the test sets with it."""

from pathlib import Path

import numpy as np

from tfblm.blm.experiment import Experiment
from tfblm.blm.problems import Problems
from tfblm.probes.registry import PROBES
from tfblm.training.batches import Examples
from tfblm.training.trainer import Fit, Schedule, Trainer


def examples_of(problems: Problems) -> Examples:
    right = np.arange(problems.candidates.shape[1]) == problems.answer[:, None]
    return {
        "context": problems.context,
        "candidates": problems.candidates.clip(min=0),
        "truth": np.where(problems.present, right, -1.0),
    }


class Fitter:
    """A run depends only on the experiment and its own number, not on the runs before it."""

    def __init__(self, experiment: Experiment, table: np.ndarray) -> None:
        settings = experiment.settings
        assert settings.epochs and settings.learning_rate
        self.experiment, self.table = experiment, table
        self.probe = PROBES[settings.probe].build(experiment.design)
        schedule = Schedule(settings.epochs, learning_rate=settings.learning_rate)
        self.trainer = Trainer(self.probe, table, schedule)

    def fit(self, run: int, problems: Problems, logs: Path | None, label: str) -> Fit:
        """Train on this run's part of `problems`, which a control may have altered."""
        split, settings = self.experiment.splits[run], self.experiment.settings
        return self.trainer.fit(
            examples_of(problems.take(split.train)),
            examples_of(problems.take(split.validation)),
            seed=int(np.random.default_rng([settings.seed, run]).integers(2**31)),
            logs=logs,
            label=f"{label} {run + 1} of {settings.runs}",
        )

    def scores(self, run: int, problems: Problems) -> list[np.ndarray]:
        """A (problems, candidates) array for each test set."""
        tested = (examples_of(problems.take(test.rows[run])) for test in self.experiment.tests)
        return [self.trainer.predict(examples)["scores"] for examples in tested]
