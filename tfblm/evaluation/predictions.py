"""The one table from which every score is computed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from tfblm.evaluation.scorer import Training
from tfblm.evaluation.scores import answered
from tfblm.evaluation.spec import Spec
from tfblm.evaluation.store import Store
from tfblm.evaluation.task import Task
from tfblm.evaluation.vectors import Vectors


@dataclass(frozen=True)
class Predictions:
    """`table` has a row for each item and fit, and `training` lists each system's fits.

    Its columns are `system`, `set`, `fold` (from 0), `item` (a row of the set's task), `group`,
    `unit`, `answer`, `choice`, `credit` and `scores`, an array with -inf for options not offered.
    `table_of` gives the vectors themselves.
    """

    table: pd.DataFrame
    training: dict[str, list[Training]]
    table_of: Callable[[Vectors], np.ndarray]

    @classmethod
    def collect(cls, specs: Sequence[Spec], store: Store) -> Self:
        frames, training = [], defaultdict(list)
        for spec in specs:
            record = store.record(spec)
            assert record
            training[spec.system].append(record.training)
            for name, folds in store.scores(spec).items():
                part = spec.parts[name]
                for fold, (rows, scores) in enumerate(zip(part.rows, folds, strict=True)):
                    frame = prediction_rows(part.task, rows, scores, spec.first_fold + fold)
                    frames.append(frame.assign(system=spec.system, set=name))
        return cls(pd.concat(frames, ignore_index=True), dict(training), store.table)

    def of(self, system: str, name: str) -> pd.DataFrame:
        """One system's rows on the set of this `name`, fold after fold."""
        return self.table.iloc[self._rows.get((system, name), [])].reset_index(drop=True)

    @cached_property
    def _rows(self) -> dict[tuple[str, str], np.ndarray]:
        return self.table.groupby(["system", "set"], sort=False).indices


def prediction_rows(task: Task, rows: np.ndarray, scores: np.ndarray, fold: int) -> pd.DataFrame:
    """The table's rows for these (rows, options) `scores`, but for `system` and `set`."""
    items = {"fold": fold, "item": rows, "group": task.groups[rows], "unit": task.units(rows, fold)}
    return pd.DataFrame(items | answered(scores, task.offered[rows], task.answers[rows]))


def baselines(task: Task, frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The same rows, as each of the task's model-free rules answers them."""
    rows = frame["item"].to_numpy()
    return {
        name: frame.assign(**answered(scores, task.offered[rows], task.answers[rows]))
        for name, scores in task.baselines(rows).items()
    }
