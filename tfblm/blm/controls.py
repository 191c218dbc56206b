"""Systems that should do worse than the probe if its score means what it seems to.

Each gets the probe's splits and seeds, and gives scores by run and then by test set.
"""

from dataclasses import replace

import numpy as np

from tfblm.blm.experiment import Experiment
from tfblm.blm.fitting import Fitter
from tfblm.blm.picks import analogy
from tfblm.blm.problems import Problems
from tfblm.blm.scores import Scored
from tfblm.blm.settings import CONTROLS


def run_controls(experiment: Experiment, table: np.ndarray) -> dict[str, Scored]:
    """The controls that the settings ask for, by name, where the data and encoder allow them."""
    settings, problems = experiment.settings, experiment.problems
    wanted = CONTROLS if settings.controls is True else settings.controls or ()
    scored = {}
    if "analogy" in wanted and problems.context.shape[1] >= 3:
        scored["analogy"] = [
            [analogy(problems.take(test.rows[run]), table) for test in experiment.tests]
            for run in range(settings.runs)
        ]

    def train(
        name: str, table: np.ndarray, problems: Problems, project_on: Problems | None = None
    ) -> None:
        fitter, scored[name] = Fitter(experiment, table), []
        for run in range(settings.runs):
            fitter.fit(run, problems, None, f"Control {name},", project_on)
            scored[name].append(fitter.scores(run, problems))

    if (name := "context-withheld") in wanted:
        # Every context sentence becomes one more row of the table: an average one.
        average = table[np.unique(problems.context[experiment.splits[0].train])].mean(axis=0)
        blind = replace(problems, context=np.full_like(problems.context, len(table)))
        # A projection made without the context would be poor, and the control too easy to beat.
        train(name, np.vstack([table, average]), blind, project_on=problems)
    if (name := "shuffled-labels") in wanted:
        guesses = np.random.default_rng(settings.seed).integers(problems.present.sum(axis=1))
        train(name, table, replace(problems, answer=guesses))
    if (name := "permuted-dimensions") in wanted:
        order = np.random.default_rng(settings.seed).permutation(experiment.design.width)
        train(
            name,
            table.reshape(len(table), -1, len(order))[..., order].reshape(table.shape),
            problems,
        )
    untrained = getattr(experiment.encoder, "untrained", None)
    if (name := "untrained-encoder") in wanted and untrained:
        train(name, experiment.embed(untrained(settings.seed)), problems)
    return scored
