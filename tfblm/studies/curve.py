"""How much data does a probe need? Its scores from 50 problems to all."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tfblm.blm.experiment import Experiment
from tfblm.blm.options import ViewOptions
from tfblm.blm.scores import validated
from tfblm.errors import require_at_least
from tfblm.evaluation.evaluate import Evaluator
from tfblm.evaluation.migrations import cross_validates
from tfblm.evaluation.predictions import Predictions
from tfblm.evaluation.runs import RunRecord
from tfblm.evaluation.spec import Spec
from tfblm.evaluation.study import Study
from tfblm.io.options import Option, several, takes
from tfblm.results.blm import CurvePoint, CurveResult

SMALLEST = 50


@dataclass(frozen=True, kw_only=True)
class CurveOptions(ViewOptions):
    sizes: Annotated[
        int | Sequence[int] | None,
        Option(
            "Training and validation problems.",
            "50, 100, 200, 500 and so on, then all",
            text=list[int],
            flag="--size",
        ),
    ] = None


@takes(CurveOptions)
def curve(options: CurveOptions) -> CurveResult:
    """Train a probe on more and more problems, and plot its learning curve.

    Example:
        >>> result = tfblm.curve("problems.csv", probe="rule", sizes=[100, 1000])
        >>> result.to_frame()[["train_size", "accuracy"]]
    """
    return CurveStudy(options).run(options, "curve")


class CurveStudy(Study[CurveResult]):
    kind = "blm-curve"
    mixes_releases = True
    additive = ("sizes", "train_size", "cross_validate")

    def __init__(self, options: CurveOptions) -> None:
        sizes = several(options.sizes or ())
        require_at_least(2, a_size=min(sizes, default=None))
        self.experiment = experiment = Experiment(options)
        self.checksums, self.built_in = experiment.checksums, experiment.built_in
        self.encoder = experiment.encoder(options.encoder)
        self.views = experiment.views(self.encoder, options.layer, options.pooling)
        self.scorer = experiment.scorer(self.encoder.width, len(self.views))
        self.settings = experiment.settings(options, self.scorer) | {
            "views": self.views,
            "encoder": self.encoder.name,
            "encoder_identity": self.encoder.identity,
        }
        self._sizes = sizes
        self._plan()
        self.not_applied = experiment.ignored(options, self.encoder)

    def _plan(self) -> None:
        sizes, limit = self._sizes, self.experiment.options.train_size
        largest = min(filter(None, (max(sizes, default=0), limit)), default=None)
        folds = self.experiment.folds(largest)[0]
        # Points go by the first run's size. The last has all that each run can give it.
        self.folds = {len(folds[0].seen): folds}
        self.settings["sizes"] = {len(folds[0].seen): largest}
        self._add((size, size) for size in sizes_below(len(folds[0].seen), sizes))

    def _add(self, sizes: Iterable[tuple[int, int | None]]) -> None:
        """Each is a point's size, and the `train_size` that gives it."""
        for size, limit in sizes:
            self.folds[size], self.settings["sizes"][size] = self.experiment.folds(limit)[0], limit

    def extend(self, finished: RunRecord) -> bool:
        if not cross_validates(finished):
            self.experiment.cross_validate = self.settings["cross_validate"] = False
            self._plan()
        had = {point.train_size: point.train_size for point in finished.result.points}
        had |= {int(size): limit for size, limit in finished.settings.get("sizes", {}).items()}
        is_more = bool(self.folds.keys() - had.keys())
        self._add(had.items())
        return is_more

    def adopt(self, earlier: CurveResult, evaluator: Evaluator) -> None:
        """Its points are kept as they are."""
        for point in earlier.points:
            del self.folds[point.train_size]

    def make_specs(self) -> Iterator[Spec]:
        for size, folds in sorted(self.folds.items()):
            how = (folds, self.encoder, self.views, self.scorer, Path("logs", f"{size}-problems"))
            yield from self.experiment.specs(f"{size} problems", *how)

    def labels(self, spec: Spec, name: str) -> Mapping[str, object]:
        return {"train_size": spec.system.split()[0], "set": name}

    def summarise(self, predictions: Predictions, folder: Path) -> CurveResult:
        from tfblm.report.curves import save_plot

        points = list(self.inherited.points if self.inherited else ())
        for size in self.folds:
            found = validated(
                predictions, self.specs_of(f"{size} problems"), self.experiment.is_random
            )
            points.append(CurvePoint(**vars(found), train_size=size))
        points.sort(key=lambda point: point.train_size)
        result = CurveResult(self.experiment.name, tuple(points), folder / "plot.png", run=folder)
        save_plot(result)
        return result


def sizes_below(most: int, sizes: Sequence[int] | None = None) -> list[int]:
    """Those of `sizes` under `most`; by default 50, 100, 200, 500, 1000 and so on."""
    usual = (SMALLEST * step * 10**power for power in range(len(str(most))) for step in (1, 2, 4))
    return sorted({size for size in sizes or usual if size < most})
