"""A study whose score is a formula, so that a search's own logic is tested without training."""

from pathlib import Path
from types import SimpleNamespace

from tfblm.errors import InputError
from tfblm.tuning.search import Search, search
from tfblm.tuning.space import Fitted, Objective


class Killed(BaseException):
    pass


class Bowl:
    """Best at x = 3 and y = 0.3, and better still, misleadingly, after few epochs."""

    objective = Objective("validation_accuracy", "max")

    def __init__(self, die_after=None, diverge=(), seed=0, epochs=9, xs=(1, 2, 3, 4, 5)):
        self.space = {"x": list(xs), "y": [0.1, 0.3]}
        self.settings, self.seed, self.epochs = {"seed": seed}, seed, epochs
        self.files = sorted(Path().glob("*.csv"))
        self.die_after, self.diverge, self.fitted, self.tested = die_after, diverge, [], []

    def load(self):
        pass

    def fit(self, values, epochs, logs):
        if len(self.fitted) == self.die_after:
            raise Killed
        self.fitted.append((values, epochs))
        if values["x"] in self.diverge:
            raise InputError("the loss is not finite")
        score = 0.8 - abs(values["x"] - 3) / 10 - abs(values["y"] - 0.3) + 0.1 / epochs
        probe = SimpleNamespace(trainable_weights=[SimpleNamespace(shape=(10 - values["x"], 2))])
        return Fitted(probe, score, (0.1,))

    def conclude(self, values, folder):
        self.tested.append(values)
        return {"best": values}

    def search(self, tuner=None, trials=None, out="out"):
        return search("bowl", self, self.conclude, Search, tuner, trials, out)


def outcome(result):
    return result.best, [(trial.values, trial.epochs, trial.score) for trial in result.history]
