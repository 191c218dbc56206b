"""A search from start to winner, for either study."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from math import prod
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from tfblm.errors import InputError, require_at_least, require_choice
from tfblm.evaluation.runs import RunFolder, read_run, unused_folder
from tfblm.io.files import PathLike, sha256
from tfblm.tuning.cluster import find_role
from tfblm.tuning.journal import Journal, Trial
from tfblm.tuning.space import Tunable, Values

TUNERS = ("grid", "random", "bayesian", "hyperband")


@dataclass(frozen=True)
class Search:
    """`trials` counts `history`. `best` has the winner's settings, and `score` its `objective`.

    `winner` is an ordinary run folder, with the only scores on the test part. A worker picks no
    winner, and lists only the trials that it reported.
    """

    run: Path
    tuner: str
    trials: int
    objective: str
    history: tuple[Trial, ...]
    best: Values | None = None
    score: float | None = None
    winner: Path | None = None


Result = TypeVar("Result", bound=Search)


def search(
    label: str,
    study: Tunable,
    conclude: Callable[[Values, Path], dict[str, Any]],
    result_type: type[Result],
    tuner: str | None,
    trials: int | None,
    out: PathLike | None,
) -> Result:
    """`conclude` tests the winner in a folder, and gives `best` and the study's own fields."""
    combinations = prod(map(len, study.space.values()))
    require_at_least(1, trials=trials)
    count = min(trials or combinations, combinations)
    tuner = tuner or ("grid" if count == combinations else "random")
    require_choice("tuner", tuner, TUNERS)
    role = find_role()
    if role.address and out is None:
        raise InputError("the chief and its workers need one --out, on a disk that they share")

    settings = study.settings | {
        "space": study.space,
        "tuner": tuner,
        "trials": count,
        "epochs": study.epochs,
    }
    identity = {"data": [sha256(file) for file in study.files], "tfblm": metadata.version("tfblm")}
    if out is None:
        study.load()  # First, so that bad input leaves no folder.
        out = unused_folder(label)
    journal = Journal(Path(out), settings | identity)
    journal.check()
    if journal.finished:
        stored = read_run(journal.path)["result"]
        moved = {"run": journal.path, "winner": journal.path / "best"}
        try:
            return TypeAdapter(result_type).validate_python(stored | moved)
        except ValidationError:
            problem = "damaged; delete it, and the winner is tested again"
            raise InputError(problem, journal.path / "run.json") from None

    def result(history: list[Trial], **fields: Any) -> Result:
        name = study.objective.name
        return result_type(journal.path, tuner, len(history), name, tuple(history), **fields)

    from tfblm.tuning.trials import Trials

    runner = Trials(study, journal, tuner, count)
    if role.is_worker:
        return result(runner.work(role))
    study.load()
    print(f"To resume after an interruption, add --out {journal.path}", file=sys.stderr)
    with journal.claim(), runner.lead(role) as history:
        best, folder = _winner(history, study), journal.cleared("best")
        done = result(history, score=best.score, winner=folder, **conclude(best.values, folder))
        RunFolder(journal.path).finish(label, settings, study.files, done)
    return done


def _winner(history: list[Trial], study: Tunable) -> Trial:
    """The best that had all the epochs. A tie goes to the smaller probe, in any order of trials."""
    full = [trial for trial in history if trial.epochs == study.epochs]
    ranked = [
        ((study.objective.cost(t.score), t.parameters, *t.values.values()), t)
        for t in full
        if t.score is not None
    ]
    if not ranked:
        raise InputError(f"every trial failed: {full[0].error}")
    return min(ranked, key=lambda pair: pair[0])[1]
