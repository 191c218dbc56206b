"""Training an experiment's probe, run by run, and scoring the test sets with it."""

from pathlib import Path

import numpy as np

from tfblm.blm.experiment import Experiment
from tfblm.blm.problems import Problems
from tfblm.blm.subspace import grammar_subspace, project
from tfblm.probes.registry import PROBES
from tfblm.training.examples import Examples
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
        self._projects = PROBES[settings.probe].projects
        if self._projects:
            solver = self.probe.get_layer("solver")
            projected = np.zeros((len(table), solver.input["context"].shape[-1]), "float32")
            self.trainer = Trainer(solver, projected, schedule)
        else:
            self.trainer = Trainer(self.probe, table, schedule)

    def fit(
        self,
        run: int,
        problems: Problems,
        logs: Path | None,
        label: str,
        project_on: Problems | None = None,
    ) -> Fit:
        """Train on this run's part of `problems`, which a control may have altered.

        A probe's projection is fitted to that part too, or to the same rows of `project_on`.
        """
        split, settings = self.experiment.splits[run], self.experiment.settings
        seed = int(np.random.default_rng([settings.seed, run]).integers(2**31))
        if self._projects:
            paired = (project_on or problems).take(split.train)
            self._project(paired, self.experiment.groups[split.train], seed)
        return self.trainer.fit(
            examples_of(problems.take(split.train)),
            examples_of(problems.take(split.validation)),
            seed=seed,
            logs=logs,
            label=f"{label} {run + 1} of {settings.runs}",
        )

    def _project(self, train: Problems, groups: np.ndarray, seed: int) -> None:
        layer = self.probe.get_layer("projection")
        weights = grammar_subspace(self.table, train, groups, layer.matrix.shape[1], seed)
        layer.set_weights(weights)
        self.trainer.set_table(project(self.table, *weights))

    def set_table(self, table: np.ndarray) -> None:
        """Other vectors, of the same shape, for the fits to come."""
        self.table = table
        if not self._projects:
            self.trainer.set_table(table)

    def load(self, file: Path) -> None:
        """Take a saved run's weights, in place of fitting it again."""
        self.probe.load_weights(file)
        if self._projects:
            weights = self.probe.get_layer("projection").get_weights()
            self.trainer.set_table(project(self.table, *weights))

    def scores(self, run: int, problems: Problems) -> list[np.ndarray]:
        """A (problems, candidates) array for each test set."""
        tested = (examples_of(problems.take(test.rows[run])) for test in self.experiment.tests)
        return [self.trainer.predict(examples)["scores"] for examples in tested]
