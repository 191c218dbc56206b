"""Systems that should do worse than the probe if its score means what it seems to.

Each gets the probe's splits and seeds, and gives scores by run and then by test set.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tfblm.blm.experiment import Experiment
from tfblm.blm.fitting import Fitter
from tfblm.blm.picks import analogy
from tfblm.blm.problems import Problems
from tfblm.blm.scores import Scored


def run_controls(experiment: Experiment, table: np.ndarray) -> dict[str, Scored]:
    """Every control that the data and the encoder allow, by name."""
    seed, problems = experiment.settings.seed, experiment.problems
    rng = np.random.default_rng(seed)
    tables: dict[str, Callable[[], np.ndarray]] = {
        "permuted-dimensions": lambda: _permuted(table, experiment.design.width, rng)
    }
    if untrained := getattr(experiment.encoder, "untrained", None):
        tables["untrained-encoder"] = lambda: experiment.embed(untrained(seed))

    scored = {}
    if problems.context.shape[1] >= 3:
        scored["analogy"] = [
            [analogy(problems.take(test.rows[run]), table) for test in experiment.tests]
            for run in range(experiment.settings.runs)
        ]
    # The context is withheld by pointing it at one more row: an average sentence.
    average = table[np.unique(problems.context[experiment.splits[0].train])].mean(axis=0)
    fitter = Fitter(experiment, np.vstack([table, average]))
    blind = replace(problems, context=np.full_like(problems.context, len(table)))
    scored["context-withheld"] = _trained(fitter, blind, "context-withheld")
    guesses = rng.integers(problems.present.sum(axis=1))
    scored["shuffled-labels"] = _trained(
        fitter, replace(problems, answer=guesses), "shuffled-labels"
    )
    for name, make in tables.items():
        scored[name] = _trained(Fitter(experiment, make()), problems, name)
    return scored


def _permuted(table: np.ndarray, width: int, rng: np.random.Generator) -> np.ndarray:
    return table.reshape(len(table), -1, width)[..., rng.permutation(width)].reshape(table.shape)


def _trained(fitter: Fitter, problems: Problems, name: str) -> Scored:
    scored = []
    for run in range(fitter.experiment.settings.runs):
        fitter.fit(run, problems, logs=None, label=f"Control {name},")
        scored.append(fitter.scores(run, problems))
    return scored
