"""Systems that should do worse than the probe if its score means what it seems to.

Each gets the probe's splits and seeds, and gives scores by run and then by test set.
"""

from dataclasses import replace

import numpy as np

from tfblm.blm.fitting import Fitter
from tfblm.blm.picks import analogy
from tfblm.blm.problems import Problems
from tfblm.blm.scores import Scored
from tfblm.blm.settings import CONTROLS

_AT_ONCE = 2**25
"""Numbers of the table that are held twice while it is rewritten."""


def run_controls(fitter: Fitter) -> dict[str, Scored]:
    """The controls that the settings ask for, by name, where the data and encoder allow them.

    They reuse the fitter's compiled probe and write over its table, so it serves nothing after.
    """
    experiment, table = fitter.experiment, fitter.table
    settings, problems = experiment.settings, experiment.problems
    wanted = CONTROLS if settings.controls is True else settings.controls or ()
    used = np.flatnonzero(experiment.used)
    parts = np.array_split(used, 1 + table.size // _AT_ONCE)
    scored = {}
    if "analogy" in wanted and problems.context.shape[1] >= 3:
        scored["analogy"] = [
            [analogy(problems.take(test.rows[run]), table) for test in experiment.tests]
            for run in range(settings.runs)
        ]

    def train(name: str, problems: Problems, project_on: Problems | None = None) -> None:
        fitter.set_table(table)
        scored[name] = []
        for run in range(settings.runs):
            fitter.fit(run, problems, None, f"Control {name},", project_on)
            scored[name].append(fitter.scores(run, problems))

    if (name := "context-withheld") in wanted:
        # Every context sentence becomes the table's spare row, which holds an average one.
        in_context = np.zeros(len(table), "float32")
        in_context[problems.context[experiment.splits[0].train]] = 1
        table[-1] = in_context @ table / in_context.sum()
        blind = replace(problems, context=np.full_like(problems.context, len(table) - 1))
        # A projection made without the context would be poor, and the control too easy to beat.
        train(name, blind, project_on=problems)
    if (name := "shuffled-labels") in wanted:
        guesses = np.random.default_rng(settings.seed).integers(problems.present.sum(axis=1))
        train(name, replace(problems, answer=guesses))
    if (name := "permuted-dimensions") in wanted:
        order = np.random.default_rng(settings.seed).permutation(experiment.design.width)
        for rows in parts:
            table[rows] = table[rows].reshape(-1, len(order))[:, order].reshape(-1, table.shape[1])
        train(name, problems)
    untrained = getattr(experiment.encoder, "untrained", None)
    if (name := "untrained-encoder") in wanted and untrained:
        control = replace(experiment, encoder=untrained(settings.seed))
        for rows in parts:
            table[rows] = control.encode(rows)
        train(name, problems)
    return scored
