"""A BLM study in a pipeline: its options, its graph of steps and its figures."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from tfblm.blm.readers import data_files
from tfblm.blm.settings import Settings
from tfblm.blm.study import settings_from
from tfblm.encoders.protocol import View
from tfblm.errors import InputError, require_choice
from tfblm.pipeline.artifacts import Step, Store
from tfblm.pipeline.blm_data import Embedding, Examples
from tfblm.pipeline.blm_steps import (
    FIRST_RUN,
    Controls,
    Evaluator,
    Setup,
    Trainer,
    Tuner,
    Validation,
)
from tfblm.pipeline.inputs import Inputs
from tfblm.pipeline.options import at, checked, hints_of
from tfblm.pipeline.studies import Measured, Study
from tfblm.tuning.blm_space import SEARCHABLE
from tfblm.tuning.search import TUNERS

_METHOD = {"tuner": str, "trials": PositiveInt}
_NOT_SETTINGS = ("data", "test", "encoder", "tune")


class Blm(Study):
    kind = "blm"
    hints = hints_of(Settings) | {"data": str, "test": list[str], "grid": str, "tune": dict}
    required = ("data",)
    measures = ("accuracy", "errors")

    def check(self) -> None:
        for name, value in self._settings.items():
            with at(f"{self.key}.{name}"):
                settings_from(**{name: value})
        with at(self.key):
            settings_from(**self._settings)
        if (search := self.options.get("tune")) is not None:
            checked(f"{self.key}.tune", search, _METHOD | dict.fromkeys(SEARCHABLE, Any))
            with at(f"{self.key}.tune.tuner"):
                require_choice("tuner", search.get("tuner", TUNERS[0]), TUNERS)
            for name in search.keys() & self._settings.keys():
                raise InputError(f"{self.key}.tune.{name}: is searched, and also set")

    def needs(self) -> dict[str, list[str]]:
        data, *tests = self.scores_on()
        return {"data": [data], "test": tests}

    def scores_on(self) -> list[str]:
        """If `test` has the training set, its held-out part stands for it."""
        return list(dict.fromkeys([self.options["data"], *self.options.get("test", [])]))

    def exportable(self) -> list[str]:
        """Never a later run, which could only have been chosen for its test score."""
        return [FIRST_RUN]

    def checks(self, inputs: Inputs) -> list[Step]:
        validation = self._validation(inputs)
        return [*validation.inputs, validation]

    def work(self, inputs: Inputs, store: Store) -> Step:
        validation = self._validation(inputs)
        setup, settings = validation.setup, settings_from(**self._settings)
        views = tuple(View(**view) for view in store.output(validation)["views"])

        def shards(examples: Examples, part: str) -> tuple[Embedding, ...]:
            counts, how = store.output(examples)["shards"], (settings.precision, views)
            part = part if part in counts else "all"
            count = counts[part]
            return tuple(
                Embedding(
                    f"{examples.label}, {i + 1} of {count}", examples, part, i, setup.model, *how
                )
                for i in range(count)
            )

        own = shards(setup.data, "all")
        every = sum((shards(test, "tested") for test in setup.tests), own)
        if validation.tuned:
            method = {k: v for k, v in self.options["tune"].items() if k in _METHOD}
            return Tuner(self.name, setup, method, every)

        options = {k: v for k, v in setup.options.items() if k not in ("runs", "controls")}
        alone, runs = replace(setup, tests=(), options=options), settings.runs
        trainers = (Trainer(f"{self.name}, run {n + 1}", alone, n, own, runs) for n in range(runs))
        controls = Controls(self.name, setup, every) if settings.controls else None
        return Evaluator(self.name, setup, tuple(trainers), controls, every)

    def measured(self, result: dict[str, Any]) -> Iterator[Measured]:
        for name, score in zip(self.scores_on(), result["scores"], strict=True):
            yield name, "accuracy", score["accuracy"], score["std"]
            for kind, share in score["errors"].items():
                yield name, f"errors: {kind}", share, None

    def search(self, last: Step) -> Path | None:
        return Path(last.key) if isinstance(last, Tuner) else None

    @property
    def _settings(self) -> dict[str, Any]:
        return {k: v for k, v in self.options.items() if k not in _NOT_SETTINGS}

    def _validation(self, inputs: Inputs) -> Validation:
        data, *tests = (_examples(name, inputs) for name in self.scores_on())
        with at(f"{self.key}.encoder"):
            model = inputs.model(
                self.options.get("encoder", Settings.encoder),
                self.options.get("precision", Settings.precision),
            )
        search = self.options.get("tune")
        space = {k: v for k, v in (search or {}).items() if k not in _METHOD}
        # Writing out a default changes no key. A search has other defaults, but the same seed.
        defaults = vars(Settings()) if search is None else {"seed": Settings.seed}
        options = {k: v for k, v in self._settings.items() if (k, v) not in defaults.items()}
        setup = Setup(data, tuple(tests), model, options | space)
        return Validation(self.key, setup, search is not None)


def _examples(name: str, inputs: Inputs) -> Examples:
    options = inputs.named[name].generate
    return Examples(
        f"inputs.{name}", inputs.files(name, data_files) if options is None else options
    )
