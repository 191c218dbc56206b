"""What a pipeline gives. Its folder's run.json has this as `result`, with the study "pipeline"."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Steps:
    """How many steps this call ran, and how many an earlier one had finished."""

    ran: int
    cached: int


@dataclass(frozen=True)
class Push:
    """`path` is the exported version, or None if `accuracy` was below `threshold`."""

    accuracy: float
    threshold: float
    path: Path | None


@dataclass(frozen=True)
class StudyRun:
    """`run` is an ordinary run folder and `search` a tuner's, both relative to the pipeline's.

    `kind` is that run's study, such as "blm". `varied` has its values from the definition's `each`.
    `tested` names what it was scored on. For a BLM study those are inputs, in the order of the
    run's `scores`, so the first is the one that it was trained on.
    """

    name: str
    kind: str
    run: Path
    varied: dict[str, object]
    tested: tuple[str, ...]
    search: Path | None
    push: Push | None


@dataclass(frozen=True)
class Figure:
    """One cell of a table: a `measure`, such as "accuracy", of a `study` `on` something tested."""

    study: str
    on: str
    measure: str
    measured: float
    std: float | None
    published: float | None
    published_std: float | None


@dataclass(frozen=True)
class PipelineResult:
    """`changes` are the settings that the caller put in place of the definition's.

    `flaws` has, for each set of BLM problems, the leaks and shortcuts that `inspect` found.
    """

    run: Path
    name: str
    title: str
    note: str
    changes: dict[str, object]
    steps: Steps
    studies: tuple[StudyRun, ...]
    figures: tuple[Figure, ...]
    flaws: dict[str, list[str]]
