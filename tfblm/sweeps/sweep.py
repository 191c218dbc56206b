"""Where does the grammar lie? One probe on each encoder, layer and pooling."""

import gc
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

from tfblm.blm.experiment import Experiment, prepare
from tfblm.encoders.protocol import Encoder, View
from tfblm.encoders.registry import DEFAULT_ENCODER, view_of
from tfblm.errors import InputError
from tfblm.evaluation.runs import new_run
from tfblm.io.files import PathLike
from tfblm.report.curves import save_plot
from tfblm.sweeps.validated import Validated, shared_settings, validate, with_validation

_TABLE_BYTES = 2**29
"""Vectors held at once, unless a single view takes more."""


@dataclass(frozen=True)
class Cell(Validated):
    """What `tfblm run` gives with this encoder, layer and pooling."""

    encoder: str
    layer: int
    pooling: str


@dataclass(frozen=True)
class Sweep:
    """`best` has the highest mean validation accuracy.

    `selected` is each test set's accuracy when every run picks a cell by its own validation part.
    It is the figure to report: one run's validation families are another's test families, so even
    `best` has seen a little of the test parts.
    """

    run: Path
    probe: str
    cells: tuple[Cell, ...]
    best: Cell
    selected: dict[str, float]
    plot: Path


def sweep(
    data: PathLike | None = None,
    *,
    encoders: Sequence[str] = (DEFAULT_ENCODER,),
    layers: Sequence[int] | None = None,
    poolings: Sequence[str] = ("cls", "mean"),
    out: PathLike | None = None,
    **options: Any,
) -> Sweep:
    """Train on every cell with the same splits and seeds, encoding once for each encoder.

    With no `layers`, all of each encoder's. `options` are those of `tfblm.run`.
    """
    settings = shared_settings(data, options, "encoder", "layer", "pooling")
    encoders, poolings = ([one] if isinstance(one, str) else one for one in (encoders, poolings))
    if not (encoders and poolings):
        raise InputError("a sweep needs at least one encoder and one pooling")
    with new_run(out, "sweep") as folder:
        # Every name and layer is checked before the first encoder starts on what may take hours.
        waiting = []
        for name in dict.fromkeys(encoders):
            one = replace(settings, encoder=name, layer=-1, pooling=poolings[0])
            experiment = with_validation(prepare(one, folder.path))
            waiting.append(replace(experiment, views=_views(experiment.encoder, layers, poolings)))
        files = waiting[0].files
        asked = asdict(waiting[0].settings) | {"encoder": None, "layer": None, "pooling": None}
        asked["encoders"] = {e.settings.encoder: e.encoder.identity for e in waiting}
        cells: list[Cell] = []
        for number in range(len(waiting)):
            # Taken off the list, so that an encoder's weights are freed before the next one's load.
            experiment = waiting.pop(0)
            cells += _cells(experiment, folder.logs(f"encoder-{number + 1}"))
        best = max(cells, key=lambda cell: cell.validation)
        plot = folder.path / "plot.png"
        result = Sweep(folder.path, settings.probe, tuple(cells), best, selected(cells), plot)
        folder.finish("blm-sweep", asked, files, result)
    save_plot(folder.path, plot)
    return result


def selected(cells: Sequence[Validated]) -> dict[str, float]:
    """Each test set's mean accuracy at the cell that each run validates best. Ties share evenly."""
    validation = np.array([cell.validation_runs for cell in cells])
    picked = np.isclose(validation, validation.max(axis=0), rtol=0, atol=1e-9)
    tested = np.array([[score.runs for score in cell.scores] for cell in cells])
    means = np.einsum("cr,csr->sr", picked / picked.sum(axis=0), tested).mean(axis=1)
    return {score.name: float(mean) for score, mean in zip(cells[0].scores, means, strict=True)}


def _views(encoder: Encoder, layers: Sequence[int] | None, poolings: Sequence[str]) -> list[View]:
    views = {
        view_of(encoder, layer, pooling)
        for pooling in poolings
        for layer in layers or range(encoder.depth + 1)
    }
    if not layers and encoder.depth:
        # Before any attention, the first token is the same in every sentence.
        views.discard(View(0, "cls"))
    return sorted(views, key=lambda view: (view.pooling, view.layer))


def _cells(experiment: Experiment, logs: Path) -> Iterator[Cell]:
    """Views are stacked into one table, so that they share a compiled probe."""
    from tfblm.blm.fitting import Fitter

    problems, width = experiment.problems, experiment.encoder.width
    count = len(problems.sentences)
    at_once = max(1, _TABLE_BYTES // (4 * count * width))
    if at_once < len(experiment.views):
        # All views go into the cache first, some sentences at a time, so none is encoded twice.
        used = np.flatnonzero(experiment.used)
        for rows in np.array_split(used, min(len(used), ceil(len(experiment.views) / at_once))):
            experiment.encode(rows)
    for start in range(0, len(experiment.views), at_once):
        views = experiment.views[start : start + at_once]
        # Sentence i, as view v sees it, is row i * len(views) + v.
        table = replace(experiment, views=views).embed().reshape(-1, width)
        fitter = Fitter(replace(experiment, views=views[:1]), table)
        gc.collect()  # Reference cycles hold the last probe, and with it the last table.
        for i, view in enumerate(views):
            moved = replace(
                problems,
                context=problems.context * len(views) + i,
                candidates=np.where(
                    problems.present, problems.candidates * len(views) + i, problems.candidates
                ),
            )
            name = f"layer-{view.layer}-{view.pooling}"
            found = validate(fitter, moved, logs / name, name)
            yield Cell(**vars(found), encoder=experiment.settings.encoder, **vars(view))
