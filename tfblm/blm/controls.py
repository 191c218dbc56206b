"""The controls that only a BLM has. Each should do worse than the probe, on the same folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tfblm.blm.task import BlmTask
from tfblm.evaluation.folds import Fold
from tfblm.evaluation.scorer import Fitted, Rows, Scorer
from tfblm.evaluation.task import Dataset
from tfblm.evaluation.transforms import Change, Transform


@dataclass(frozen=True)
class Analogy(Scorer[BlmTask]):
    """Minus the distance from the last sentence, moved on by the step between the two before it.

    In a matrix whose rows come in pairs, that is "a is to b as c is to the answer".
    """

    def fit(
        self,
        data: Dataset[BlmTask],
        folds: Sequence[Fold],
        seed: int,
        logs: Path | None,
        label: str,
    ) -> Fitted[BlmTask]:
        return Fitted(self._score)

    @staticmethod
    def _score(data: Dataset[BlmTask], rows: Rows) -> list[np.ndarray]:
        problems, table = data.task.problems.take(*rows), data.table
        a, b, c = (table[column] for column in problems.context[:, -3:].T)
        apart = [np.linalg.norm(table[own] - (c + b - a), axis=1) for own in problems.candidates.T]
        return [-np.stack(apart, axis=1)]


@dataclass(frozen=True)
class ContextWithheld(Transform[BlmTask]):
    """Every context sentence becomes the training part's average one, in the table's spare row."""

    def fit(self, data: Dataset[BlmTask], train: np.ndarray, seed: int) -> Change[BlmTask]:
        in_context = np.zeros(len(data.table), "float32")
        in_context[data.task.problems.context[train]] = 1
        average = in_context @ data.table / in_context.sum()

        def withheld(data: Dataset[BlmTask]) -> Dataset[BlmTask]:
            data.table[-1] = average
            context = np.full_like(data.task.problems.context, len(data.table) - 1)
            return replace(data, task=data.task.changed(context=context))

        return withheld
