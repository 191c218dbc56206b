"""Systems that should do worse than the probe if its score means what it seems to.

Each gets the probe's splits and seeds, and gives scores by run and then by test set.
"""

from dataclasses import replace

import numpy as np

from tfblm.arrays import new_table
from tfblm.blm.experiment import Experiment
from tfblm.blm.fitting import Fitter
from tfblm.blm.picks import analogy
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

    untrained = getattr(experiment.encoder, "untrained", None)
    skipped = {"analogy"} if untrained else {"analogy", "untrained-encoder"}
    # In this order, those that alter the table come last.
    trained = [name for name in CONTROLS if name in wanted and name not in skipped]
    if not trained:
        return scored

    # One compiled probe and one more table serve them all. Its last row is an average sentence.
    own = new_table(len(table) + 1, table.shape[1])
    own[:-1] = table
    in_context = np.zeros(len(table), "float32")
    in_context[problems.context[experiment.splits[0].train]] = 1
    own[-1] = in_context @ table / in_context.sum()
    fitter = Fitter(experiment, own)
    for name in trained:
        altered, project_on, random = problems, None, np.random.default_rng(settings.seed)
        if name == "context-withheld":
            altered = replace(problems, context=np.full_like(problems.context, len(table)))
            # A projection made without the context would be poor, and the control too easy to beat.
            project_on = problems
        elif name == "shuffled-labels":
            altered = replace(problems, answer=random.integers(problems.present.sum(axis=1)))
        elif name == "permuted-dimensions":
            columns = np.arange(table.shape[1]).reshape(-1, experiment.design.width)
            order = columns[:, random.permutation(experiment.design.width)].ravel()
            np.take(table, order, axis=1, out=own[:-1], mode="clip")
        elif untrained:
            own[:-1] = experiment.embed(untrained(settings.seed))
        fitter.set_table(own)
        scored[name] = []
        for run in range(settings.runs):
            fitter.fit(run, altered, None, f"Control {name},", project_on)
            scored[name].append(fitter.scores(run, altered))
    return scored
