"""The results of `tune` and `gender tune`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfblm.results.base import Block, Display, Row, StudyResult, scalars
from tfblm.results.blm import Score
from tfblm.results.gender import GenderScores
from tfblm.results.standing import PairedScore, Standing

Values = dict[str, Any]
"""One value for each setting that is searched."""


@dataclass(frozen=True)
class Trial:
    """`score` is on validation data; a trial that diverged has none, and an `error`.

    `epochs` is the budget. `seconds` is the whole trial's, and `seconds_per_epoch` the median.
    `release` is tfblm's; releases before 0.3.0 named theirs only in the search.json.
    """

    values: Values
    epochs: int
    score: float | None = None
    parameters: int = 0
    seconds: float = 0.0
    seconds_per_epoch: float = 0.0
    error: str | None = None
    release: str | None = None


@dataclass(frozen=True)
class SearchResult(StudyResult):
    """`trials` counts `history`. `best` has the winner's settings, and `score` its `objective`.

    `winner` is an ordinary run folder, with the only scores on the test part. A worker picks no
    winner, and lists only the trials that it reported.
    """

    tuner: str
    trials: int
    objective: str
    history: tuple[Trial, ...]
    best: Values | None = None
    score: float | None = None
    winner: Path | None = None

    def rows(self) -> Iterator[Row]:
        return (trial.values | scalars(trial) for trial in self.history)

    def blocks(self) -> Iterator[Block]:
        if trials := self.history:
            yield Display(
                [*trials[0].values, "epochs", self.objective.replace("_", " ")],
                [(*map(str, t.values.values()), t.epochs, t.error or t.score) for t in trials],
            )
        if self.best:
            chosen = ", ".join(f"{k} {v}" for k, v in self.best.items() if v is not None)
            yield f"Best: {chosen}. Its run folder: {self.winner}"
        yield from self.summary()
        yield from self.closing()

    def conclusion(self) -> str:
        if not (found := next(self.standings(), None)):
            return f"The winner's scores are in {self.run / 'best'}, once the search has ended."
        return found[1].sentence("the winner")

    def _read(self, *parts: str | Path) -> Any:
        return super()._read("best", *parts)


@dataclass(frozen=True)
class BlmSearchResult(SearchResult):
    """`best` has None for a latent or grid that the probe lacks. `scores` are the winner's."""

    scores: tuple[Score, ...] = ()

    def standings(self) -> Iterator[tuple[Row, Standing]]:
        return (({"test set": score.name}, score.standing) for score in self.scores)


@dataclass(frozen=True)
class GenderSearchResult(SearchResult):
    """`test` is the winner's score on the tenth of the nouns that no trial saw.

    `baselines` are the majority class and spelling, on those nouns.
    """

    test: GenderScores | None = None
    baselines: dict[str, PairedScore] = field(default_factory=dict)

    def standings(self) -> Iterator[tuple[Row, Standing]]:
        if self.test:
            yield {"test set": "held-out nouns"}, self.test.standing(self.baselines)
