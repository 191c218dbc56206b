"""A gender study in a pipeline. It is one step, since its folds train together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

from tfblm.evaluation.runs import read_run
from tfblm.gender.settings import ProbeSettings
from tfblm.pipeline.artifacts import Step, Store
from tfblm.pipeline.inputs import Files, Inputs, Model
from tfblm.pipeline.options import Hints, at, hints_of
from tfblm.pipeline.studies import Measured, Study

_PROBE = hints_of(ProbeSettings)
_SCORES = ("accuracy", "balanced_accuracy", "corrected", "majority", "loss")


@dataclass(frozen=True)
class Gender(Step):
    """A whole study. In `arguments`, `Files` and `Model` stand for paths and an encoder's name."""

    kind: str
    arguments: dict[str, Any]
    settings: ProbeSettings
    study: "GenderStudy" = field(compare=False)

    def run(self, store: Store) -> dict[str, Any]:
        study, folder = self.study, store.folder(self)
        study.conduct(**_opened(self.arguments), settings=self.settings, out=folder)
        _opened(self.arguments)  # A file may also have changed during these hours.
        parts = study.parts(read_run(folder)["result"])
        accuracy = {study.weights(name): scores["accuracy"] for name, scores in parts.items()}
        return {"run": ".", "accuracy": {k: v for k, v in accuracy.items() if k}}


class GenderStudy(Study):
    """`own` are the options of the function `conduct`, and the others are `ProbeSettings`."""

    measures = _SCORES
    own: ClassVar[Hints]
    conduct: ClassVar[Callable[..., Any]]

    def __init_subclass__(cls) -> None:
        cls.own = cls.own | {"gender_map": dict[str, str]}
        cls.hints = _PROBE | cls.own

    @staticmethod
    def parts(result: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """The scores of each thing tested."""
        raise NotImplementedError

    @staticmethod
    def weights(tested: str) -> str | None:
        """The weights whose accuracy this is."""
        return tested

    def sources(self, inputs: Inputs) -> dict[str, Any]:
        """The arguments that take the place of inputs' names."""
        raise NotImplementedError

    def check(self) -> None:
        for name, value in self._probe.items():
            with at(f"{self.key}.{name}"):
                ProbeSettings(**{name: value})

    def exportable(self) -> list[str]:
        return list(filter(None, map(self.weights, self.scores_on())))

    def checks(self, inputs: Inputs) -> list[Step]:
        self.sources(inputs)
        return []

    def work(self, inputs: Inputs, store: Store) -> Step:
        sources = self.sources(inputs)
        own = {k: v for k, v in self.options.items() if k in self.own and k not in self.needs()}
        return Gender(self.name, self.kind, own | sources, ProbeSettings(**self._probe), self)

    def measured(self, result: dict[str, Any]) -> Iterator[Measured]:
        for name, scores in self.parts(result).items():
            for measure in _SCORES:
                yield name, measure, scores[measure], None

    @property
    def _probe(self) -> dict[str, Any]:
        return {k: v for k, v in self.options.items() if k not in self.own}


def _opened(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _opened(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_opened, value))
    if isinstance(value, Files):
        return value.unchanged()
    return value.name if isinstance(value, Model) else value
