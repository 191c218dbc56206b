"""What a kind of study must offer to be part of a pipeline."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from tfblm.pipeline.artifacts import Step, Store
from tfblm.pipeline.inputs import Inputs
from tfblm.pipeline.options import Hints

Measured = tuple[str, str, float, float | None]
"""What was tested, the measure, its value and its spread over runs."""


@dataclass(frozen=True)
class Study(ABC):
    """One study of a definition's table at `key`. `options` have their types checked.

    The last of its steps has in its output the `run` folder, relative to its own, and the
    `accuracy` that the pusher goes by, for each of the run's weights that may be exported.
    """

    name: str
    key: str
    options: dict[str, Any]
    varied: dict[str, Any]
    push: dict[str, Any] | None

    kind: ClassVar[str]
    hints: ClassVar[Hints]
    required: ClassVar[tuple[str, ...]]
    measures: ClassVar[tuple[str, ...]]

    @abstractmethod
    def check(self) -> None:
        """Raise `InputError` for whatever is wrong with the options, reading no data."""

    @abstractmethod
    def needs(self) -> dict[str, list[str]]:
        """The names of inputs, by the option that has them."""

    @abstractmethod
    def scores_on(self) -> list[str]:
        """What a published figure may be about."""

    def exportable(self) -> list[str]:
        """The weights that a pusher may be asked for."""
        return self.scores_on()

    @abstractmethod
    def checks(self, inputs: Inputs) -> list[Step]:
        """The quick steps that must pass for every study before any study starts."""

    @abstractmethod
    def work(self, inputs: Inputs, store: Store) -> Step:
        """The last step, once the checks have finished."""

    @abstractmethod
    def measured(self, result: dict[str, Any]) -> Iterator[Measured]:
        """Every figure in the `result` of the study's run.json."""

    def search(self, last: Step) -> Path | None:
        """The folder of the study's search, if it has one."""
        return None
