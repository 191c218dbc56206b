"""A classifier for each fold, trained together."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

from tfblm.evaluation.runs import save_model
from tfblm.gender.alignment import unit
from tfblm.gender.scores import Predictions
from tfblm.gender.settings import ProbeSettings
from tfblm.gender.task import TEST, TRAIN, VALIDATION, Task

Parts = Sequence[np.ndarray]
"""For each fold, some rows of a task."""


class FoldClassifiers:
    """Compiled once for several named tables of vectors, each (its task's rows, width)."""

    def __init__(
        self, vectors: Mapping[str, np.ndarray], classes: int, settings: ProbeSettings
    ) -> None:
        # In this order, so that Keras is first imported without its start-up noise.
        from tfblm.training.trainer import Schedule, Trainer  # isort: skip
        from tfblm.probes.gender_classifier import gender_classifier

        self.settings = settings
        self._table = np.concatenate([unit(table) for table in vectors.values()], dtype=np.float32)
        starts = accumulate(map(len, vectors.values()), initial=0)
        self._start = dict(zip(vectors, starts, strict=False))
        width = self._table.shape[1]
        self.hidden = settings.hidden or 2 * width
        self.probe = gender_classifier(settings.folds, width, self.hidden, classes)
        self._trainer = Trainer(
            self.probe,
            self._table,
            Schedule(
                settings.epochs, settings.batch_size, settings.learning_rate, settings.patience
            ),
        )

    def fit(
        self, name: str, task: Task, train: Parts | None = None, logs: Path | None = None
    ) -> float:
        """Train anew on the folds' training parts, or on `train` within them.

        Gives the validation loss at the best epoch, averaged over folds.
        `seconds` then holds each epoch's time.
        """
        shares = (task.roles.T == TRAIN) * task.weights
        self._trainer.probe.get_layer("scaling").adapt(
            self._table[self._start[name] :][: len(task)], shares / shares.sum(1, keepdims=True)
        )
        fit = self._trainer.fit(
            self._examples(name, task, train or task.rows(TRAIN)),
            self._examples(name, task, task.rows(VALIDATION)),
            seed=self.settings.seed,
            logs=logs,
            label=f"Training on {name}",
        )
        self.seconds = fit.seconds
        return float(fit.validation_loss.mean())

    def log_probabilities(self, name: str, task: Task, parts: Parts) -> list[np.ndarray]:
        """What each fold's classifier makes of its part: (rows, classes) each."""
        outputs = self._trainer.predict(self._examples(name, task, parts))["log_probabilities"]
        return [outputs[: len(rows), fold] for fold, rows in enumerate(parts)]

    def predict(self, name: str, task: Task) -> Predictions:
        """Test each fold. `name` and `task` may be another language's than those trained on."""
        return Predictions.from_folds(task, self.log_probabilities(name, task, task.rows(TEST)))

    def save(self, path: Path) -> None:
        """Save the first fold's classifier, with its scaling. One stands for all, to save room."""
        from tfblm.probes.gender_classifier import member_model

        save_model(member_model(self._trainer.probe, 0), path)

    def _examples(self, name: str, task: Task, parts: Parts) -> dict[str, np.ndarray]:
        """(examples, folds) arrays, in which each part ends in weightless rows."""
        lengths = np.array([len(rows) for rows in parts])
        # Whole batches, so that every language and part runs on the same compiled graph.
        count = lengths.max() + -lengths.max() % self.settings.batch_size
        rows = np.stack([np.resize(rows, count) for rows in parts], axis=1)
        real = np.arange(count)[:, None] < lengths
        return {
            "vector": self._start[name] + rows,
            "gender": task.labels[rows],
            "weight": task.weights[rows] * real,
        }
