"""A search whose score is a formula, so that its own logic is tested without training."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tests.samples import HEADER, problem_rows
from tfblm.blm.readers import read_problems
from tfblm.blm.task import BlmTask
from tfblm.errors import InputError
from tfblm.evaluation.folds import Fold
from tfblm.evaluation.scorer import Fitted, Scorer, Training
from tfblm.evaluation.spec import VALIDATION, Part, Spec
from tfblm.evaluation.vectors import FixedVectors
from tfblm.io.files import sha256
from tfblm.results.base import StudyResult
from tfblm.results.search import GenderSearchResult
from tfblm.tuning.search import Search
from tfblm.tuning.space import Objective, SearchOptions

TASK = BlmTask(read_problems([dict(zip(HEADER, row, strict=True)) for row in problem_rows(1)]))
VECTORS, FOLD = FixedVectors(np.zeros((1, 1))), Fold(*np.arange(3)[:, None])


class Killed(BaseException):
    pass


class Bowl:
    """Best at x = 3 and y = 0.3, and better still, misleadingly, after few epochs."""

    def __init__(self, die_after=None, diverge=(), seed=0, epochs=9, xs=(1, 2, 3, 4, 5)):
        self.space, self.seed, self.epochs = {"x": list(xs), "y": [0.1, 0.3]}, seed, epochs
        self.die_after, self.diverge, self.fitted, self.tested = die_after, diverge, [], []

    def fit(self, values, epochs):
        if len(self.fitted) == self.die_after:
            raise Killed
        self.fitted.append((values, epochs))
        if values["x"] in self.diverge:
            raise InputError("the loss is not finite")
        return 0.8 - abs(values["x"] - 3) / 10 - abs(values["y"] - 0.3) + 0.1 / epochs

    def scored(self):
        """Called once a trial's fit has ended."""

    def search(self, tuner=None, trials=None, out="out"):
        options = SearchOptions(tuner=tuner, trials=trials, out=out)
        return BowlSearch(self, options).run(options)


@dataclass(frozen=True)
class Formula(Scorer):
    values: dict
    epochs: int
    bowl: Bowl = field(compare=False)

    def fit(self, data, folds, seed, logs, label):
        scores = np.full((1, 4), self.bowl.fit(self.values, self.epochs))
        return Fitted(lambda *_: [scores], Training(10 - self.values["x"], (0.1,)))


@dataclass
class Winner:
    bowl: Bowl
    values: dict
    specs, keys = [], set()

    def complete(self, evaluator, folder):
        self.bowl.tested.append(self.values)
        return StudyResult(run=folder)


class BowlSearch(Search):
    kind, result = "gender-tune", GenderSearchResult
    objective = Objective("validation_accuracy", "max")

    def __init__(self, bowl, options):
        self.bowl, self.settings = bowl, {"seed": bowl.seed}
        self.checksums = {file.name: sha256(file) for file in Path().glob("*.csv")}
        super().__init__(options, bowl.space, bowl.epochs, bowl.seed)

    def trial_specs(self, values, epochs, logs):
        scorer = Formula(values, epochs, self.bowl)
        parts = {VALIDATION: Part(TASK, VECTORS, [FOLD.validation])}
        return [Spec("Trial", TASK, VECTORS, scorer, (FOLD,), self.seed, parts, optional=True)]

    def trial_score(self, predictions):
        self.bowl.scored()
        return float(predictions.table["scores"][0][0])

    def build(self, values):
        raise AssertionError("only a hypermodel builds a model")

    def winner(self, values):
        return Winner(self.bowl, values)

    def outcome(self, values, tested):
        return {"best": values}


def outcome(result):
    return result.best, [(trial.values, trial.epochs, trial.score) for trial in result.history]
