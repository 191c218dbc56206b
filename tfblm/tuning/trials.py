"""Running the trials that an oracle asks for.

keras-tuner's saved state is never read back: it can be cut short by a kill, its grid search
fails on resuming, and its Bayesian search forgets its random state. A search resumes by starting
a new oracle and answering it from the journal, so it asks for just what it would have asked.
"""

import gc
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from tfblm.errors import InputError
from tfblm.tuning import keras_tuner as kt
from tfblm.tuning.cluster import POLL, Role, connected, served
from tfblm.tuning.hparams import log_space, log_trial
from tfblm.tuning.journal import Journal, Trial, trial_name
from tfblm.tuning.oracles import COST, EPOCHS, declare, make_oracle
from tfblm.tuning.space import Tunable, Values

_DIVERGED = {"max": 0.0, "min": 100.0}
"""What the oracle hears of a trial without a score: no accuracy, or a vast loss."""


class Trials:
    def __init__(self, study: Tunable, journal: Journal, tuner: str, count: int) -> None:
        self.study, self.journal = study, journal
        hp = kt.HyperParameters()
        declare(hp, study.space)
        hp.Fixed("search", journal.digest)
        self._oracle = make_oracle(tuner, hp, count, study.epochs, study.seed)

    @contextmanager
    def lead(self, role: Role) -> Iterator[list[Trial]]:
        """Yield all the trials, in order of starting, once this process or workers ran them."""
        logs = self.journal.path / "logs"
        if not any(logs.glob("events.*")):
            log_space(logs, self.study.space, self.study.objective)
        with TemporaryDirectory() as scratch:
            self._oracle._set_project_dir(scratch, "oracle")
            if role.address is None:
                self._answer(self._oracle, role)
                yield self._finished()
            else:
                print(f"Waiting for workers at {role.address}", file=sys.stderr)
                with served(self._oracle, role.address):
                    yield self._finished()

    def work(self, role: Role) -> list[Trial]:
        """Run trials for the chief, and give those that this worker reported."""
        assert role.address
        with connected(self._oracle, role.address, lambda: self.journal.finished) as chief:
            if self.journal.finished:
                return []
            self.journal.check()
            is_shared = (self.journal.path / "search.json").exists()
            if not is_shared or chief.get_space().values.get("search") != self.journal.digest:
                raise InputError(
                    f"the chief at {role.address} runs another search; "
                    "a worker needs the chief's settings and its folder"
                )
            self.study.load()
            return self._answer(chief, role)

    def _answer(self, oracle: Any, role: Role) -> list[Trial]:
        reported = []
        # A slow worker must not call a chief that has finished and gone.
        while not (role.is_worker and self.journal.finished):
            asked = oracle.create_trial(role.name)
            if asked.status == "STOPPED":
                break
            if asked.status == "IDLE":
                time.sleep(POLL)
            elif (trial := self.journal.get(*self._request(asked))) is None:
                # The oracle repeats an open request. If the chief was restarted in the meantime,
                # this result is thus not reported under a number that now means another trial.
                self.journal.add(*self._request(asked), self._train)
            else:
                objective = self.study.objective
                score = _DIVERGED[objective.direction] if trial.score is None else trial.score
                oracle.update_trial(asked.trial_id, {COST: objective.cost(score)})
                asked.status = "COMPLETED"
                oracle.end_trial(asked)
                reported.append(trial)
        return reported

    def _request(self, asked: Any) -> tuple[Values, int]:
        values = asked.hyperparameters.values
        return {n: values[n] for n in self.study.space}, values.get(EPOCHS, self.study.epochs)

    def _finished(self) -> list[Trial]:
        """Hyperband's brackets may ask for one trial twice. It is run and listed once."""
        requests = {trial_name(*r): r for r in map(self._request, self._oracle.trials.values())}
        return [trial for r in requests.values() if (trial := self.journal.get(*r))]

    def _train(self, values: Values, epochs: int) -> Trial:
        # The last trial's compiled graphs are held by reference cycles.
        gc.collect()
        name, start = trial_name(values, epochs), time.perf_counter()
        logs = self.journal.cleared("logs", name)
        try:
            fitted = self.study.fit(values, epochs, logs)
        except InputError as error:
            trial = Trial(values, epochs, error=str(error))
        else:
            parameters = sum(prod(weight.shape) for weight in fitted.probe.trainable_weights)
            seconds = time.perf_counter() - start
            trial = Trial(values, epochs, fitted.score, parameters, seconds, median(fitted.seconds))
        log_trial(logs, trial, self.study.objective)
        outcome = trial.error or f"{self.study.objective.name} {trial.score:.4f}"
        print(f"{name}: {outcome}", file=sys.stderr)
        return trial
