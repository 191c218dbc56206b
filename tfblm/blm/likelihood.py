"""A language model as a scorer of BLM problems. It needs no training."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tfblm.blm.problems import PADDING, Problems
from tfblm.blm.task import BlmTask
from tfblm.encoders.language_model import LanguageModel, Text
from tfblm.evaluation.folds import Fold
from tfblm.evaluation.scorer import Fitted, Rows, Scorer
from tfblm.evaluation.task import Dataset


@dataclass(frozen=True)
class Likelihood(Scorer[BlmTask]):
    """Each candidate's log probability, after the context or alone. `identity` is the model's."""

    identity: str
    with_context: bool
    model: LanguageModel = field(compare=False)

    def fit(
        self,
        data: Dataset[BlmTask],
        folds: Sequence[Fold],
        seed: int,
        logs: Path | None,
        label: str,
    ) -> Fitted[BlmTask]:
        return Fitted(self._score)

    def skipped(self, problems: Problems, row: int) -> str | None:
        """Why the model can't score every candidate of this problem, if it can't."""
        readings = self.model.inputs(self._texts(problems, row))
        return next((reading.skipped for reading in readings if reading.skipped), None)

    def _score(self, data: Dataset[BlmTask], rows: Rows) -> list[np.ndarray]:
        problems = data.task.problems.take(*rows)
        texts = [text for row in range(len(problems)) for text in self._texts(problems, row)]
        totals, scores = np.empty(len(texts)), np.full(problems.candidates.shape, -np.inf)
        for at, scored in self.model.stream(texts):
            totals[at] = scored.total
        scores[problems.present] = totals
        return [scores]

    def _texts(self, problems: Problems, row: int) -> list[Text]:
        offered = problems.candidates[row]
        candidates = [problems.sentences[at] for at in offered[offered != PADDING]]
        if not self.with_context:
            return list(map(Text, candidates))
        context = "".join(f"{problems.sentences[at]} " for at in problems.context[row])
        return [Text(context + own, (len(context), len(context + own))) for own in candidates]
