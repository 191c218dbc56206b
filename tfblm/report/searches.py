"""The reports of `tfblm tune` and `tfblm gender tune`, up to the winner's own."""

from collections.abc import Iterator
from pathlib import Path

from tfblm.evaluation.runs import RunRecord
from tfblm.report import plots
from tfblm.report.sections import Section, Table
from tfblm.results.search import SearchResult


def search_sections(record: RunRecord, run: Path) -> Iterator[Section]:
    result: SearchResult = record.result
    settings = record.settings
    assert result.best
    space, objective = settings["space"], result.objective.replace("_", " ")
    sign = 1 if "loss" in objective else -1
    # Hyperband stops most trials early, and their scores don't compare with a whole one's.
    history = sorted(
        result.history,
        key=lambda t: (t.score is None, -t.epochs, sign * (t.score or 0)),
    )
    whole = [t for t in history if t.epochs == settings["epochs"] and t.score is not None]
    across, down, *others = [*sorted(space, key=lambda name: len(space[name]), reverse=True), ""]
    best: dict[tuple[object, object], float] = {}
    for trial in whole:
        best.setdefault((trial.values.get(down, ""), trial.values[across]), trial.score or 0.0)
    rows = [value for value in space.get(down, [""]) if any(value == row for row, _ in best)]
    columns = [value for value in space[across] if any(value == column for _, column in best)]
    cells = {str(r): {str(c): best.get((r, c), float("nan")) for c in columns} for r in rows}
    chosen = ", ".join(f"{name.replace('_', ' ')} {result.best[name]}" for name in space)
    yield Section(
        "Search",
        f"{result.trials} trials of a {result.tuner} search. Best by {objective}: {chosen} "
        f"({result.score:.3f}). The map has the {objective} of the trials that had every epoch"
        + (
            ", at the best of the other settings"
            if any(len(space[n]) > 1 for n in others[:-1])
            else ""
        )
        + ". The winner's is the best of many, and so too good; its test scores follow.",
        plots.heat_map(cells, down.replace("_", " "), across.replace("_", " "), floor=None),
        Table(
            [*(name.replace("_", " ") for name in space), "epochs", objective, "parameters"],
            [
                (
                    *(str(t.values[name]) for name in space),
                    t.epochs,
                    t.score,
                    t.parameters,
                )
                for t in history
            ],
        ),
        [f"A trial failed: {trial.error}" for trial in history if trial.error],
    )
