"""How much data does a probe need? Its scores from 50 problems to all."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from tfblm.blm.experiment import prepare
from tfblm.errors import require_at_least
from tfblm.evaluation.runs import new_run
from tfblm.io.files import PathLike
from tfblm.report.curves import save_plot
from tfblm.sweeps.validated import Validated, shared_settings, validate, with_validation

SMALLEST = 50


@dataclass(frozen=True)
class Point(Validated):
    """What `tfblm run` gives with this `train_size`: training and validation problems together."""

    train_size: int


@dataclass(frozen=True)
class Curve:
    run: Path
    probe: str
    points: tuple[Point, ...]
    plot: Path


def curve(
    data: PathLike | None = None,
    *,
    sizes: Sequence[int] | None = None,
    out: PathLike | None = None,
    **options: Any,
) -> Curve:
    """Train on more and more problems, and score each probe on the same test problems.

    `options` are those of `tfblm.run`; `train_size` ends the curve early.
    """
    settings = shared_settings(data, options)
    require_at_least(2, a_size=min(sizes) if sizes else None)
    if sizes:
        settings = replace(settings, train_size=min(max(sizes), settings.train_size or max(sizes)))
    with new_run(out, "curve") as folder:
        whole = prepare(settings, folder.path)
        # A smaller part is drawn from the whole training part, not from the next larger one.
        experiments = {len(whole.splits[0].seen): whole}
        for size in sizes_below(len(whole.splits[0].seen), sizes):
            smaller = prepare(replace(settings, train_size=size), folder.path)
            experiments[size] = replace(smaller, problems=whole.problems, encoder=whole.encoder)
        every = [split for experiment in experiments.values() for split in experiment.splits]
        table = replace(whole, splits=every).embed()

        from tfblm.blm.fitting import Fitter

        points = []
        for size, experiment in sorted(experiments.items()):
            fitter, name = Fitter(with_validation(experiment), table), f"{size}-problems"
            found = validate(fitter, whole.problems, folder.logs(name), name)
            points.append(Point(**vars(found), train_size=size))
        result = Curve(folder.path, settings.probe, tuple(points), folder.path / "plot.png")
        resolved = {"views": whole.views, "encoder_identity": whole.encoder.identity}
        folder.finish("blm-curve", asdict(whole.settings) | resolved, whole.files, result)
    save_plot(folder.path, result.plot)
    return result


def sizes_below(most: int, sizes: Sequence[int] | None = None) -> list[int]:
    """Those of `sizes` under `most`; by default 50, 100, 200, 500, 1000 and so on."""
    usual = (SMALLEST * step * 10**power for power in range(len(str(most))) for step in (1, 2, 4))
    return sorted({size for size in sizes or usual if size < most})
