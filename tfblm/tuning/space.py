"""What a search may choose from, and what it needs of a study."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from tfblm.errors import InputError

Values = dict[str, Any]
"""One value for each setting of a space."""

Space = dict[str, list[Any]]
"""Each setting's choices. They are all whole numbers, all floats or all strings."""


@dataclass(frozen=True)
class Objective:
    name: str
    direction: str

    def cost(self, score: float) -> float:
        return -score if self.direction == "max" else score


@dataclass(frozen=True)
class Fitted:
    """`score` is on validation data. `seconds` has each epoch's, over all runs."""

    probe: Any
    score: float
    seconds: tuple[float, ...]


class Tunable(Protocol):
    """A study with its input read and checked. Making one imports no Keras."""

    space: Space
    objective: Objective
    epochs: int
    seed: int
    files: list[Path]

    @property
    def settings(self) -> dict[str, Any]:
        """All that decides a trial's score, apart from its values, its epochs and the files."""

    def load(self) -> None:
        """Do the slow work that all trials share."""

    def build(self, values: Values) -> Any:
        """An untrained Keras model."""

    def fit(self, values: Values, epochs: int, logs: Path | None = None) -> Fitted:
        """Depends on its arguments alone, and sees no test data."""


def choices(
    name: str, given: object, parse: Callable[[str], Any], standard: Sequence[Any]
) -> list[Any]:
    """From one value, several, text such as "5,10", or "all" for the `standard` ones."""
    if isinstance(given, str):
        given = standard if given.strip().lower() == "all" else given.split(",")
    items = [str(item).strip() for item in (given if isinstance(given, Iterable) else [given])]
    try:
        parsed = sorted({parse(item) for item in items if item})
    except InputError:
        raise
    except ValueError:
        parsed = []
    if not parsed:
        raise InputError(
            f"{name.replace('_', ' ')} takes `all` or values such as "
            f"{','.join(map(str, standard[:2]))}, not {','.join(items)!r}"
        )
    return parsed
