"""Tuning a BLM probe."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tfblm.blm.cells import TEST
from tfblm.blm.experiment import Experiment, TestSet, prepare
from tfblm.blm.picks import credit
from tfblm.blm.scores import Score
from tfblm.blm.splits import make_splits
from tfblm.blm.study import conduct, settings_from
from tfblm.evaluation.runs import new_run
from tfblm.io.files import PathLike
from tfblm.probes.design import parse_grid
from tfblm.probes.registry import PROBES
from tfblm.tuning.blm_space import SEARCHABLE, make_space
from tfblm.tuning.search import Search, search
from tfblm.tuning.space import Fitted, Objective, Values


@dataclass(frozen=True)
class BlmSearch(Search):
    """`best` has None for a latent or grid that the probe lacks. `scores` are the winner's."""

    scores: tuple[Score, ...] = ()


def tune(
    data: PathLike,
    *,
    out: PathLike | None = None,
    tuner: str | None = None,
    trials: int | None = None,
    **options: Any,
) -> BlmSearch:
    """Choose a probe's settings by validation accuracy, and test the winner once.

    `options` are those of `tfblm.run`, with `runs=1` by default. `latent`, `grid`, `beta`,
    `kernel`, `learning_rate` and `layer` each take a value, several, or "all". `tuner` is "grid",
    "random", "bayesian" or "hyperband". An `out` that holds this same search resumes it.
    """
    study = BlmStudy(data, **options)
    return search("tune", study, study.conclude, BlmSearch, tuner, trials, out)


class BlmStudy:
    # The loss won't do: its KL term grows with the latent size and with beta.
    objective = Objective("validation_accuracy", "max")

    def __init__(self, data: PathLike, runs: int = 1, **options: Any) -> None:
        asked = {name: options.pop(name, None) for name in SEARCHABLE}
        settings = settings_from(Path(data), runs=runs, **options)
        # Only the built-in set needs a folder.
        self._base = base = _with_one_test_part(prepare(settings, Path()))
        self.space = make_space(base, asked)
        self._by_layer = {None: (base.views, base.design)}
        for layer in self.space.get("layer", ()):
            other = prepare(replace(settings, layer=layer), Path())
            self._by_layer[layer] = other.views, other.design
        used = (self._by_layer[layer][0] for layer in self.space.get("layer", [None]))
        self._views = list(dict.fromkeys(view for views in used for view in views))
        assert base.settings.epochs
        self.epochs, self.seed, self.files = base.settings.epochs, settings.seed, base.files

    @property
    def settings(self) -> dict[str, Any]:
        varied = (*self.space, "data", "test")
        fixed = {k: v for k, v in asdict(self._base.settings).items() if k not in varied}
        return fixed | {"views": self._views, "encoder_identity": self._base.encoder.identity}

    def load(self) -> None:
        _ = self._vectors

    def build(self, values: Values) -> Any:
        return PROBES[self._base.settings.probe].build(self._experiment(values).design)

    def fit(self, values: Values, epochs: int, logs: Path | None = None) -> Fitted:
        """The score is the mean over runs, and the probe is the last run's."""
        from tfblm.blm.fitting import Fitter

        experiment = self._experiment(values | {"epochs": epochs})
        problems, parts = experiment.problems, [split.validation for split in experiment.splits]
        experiment = replace(experiment, tests=[TestSet("validation", parts)])
        fitter, accuracies, seconds = Fitter(experiment, self._table(experiment)), [], list[float]()
        for run, rows in enumerate(parts):
            seconds += fitter.fit(run, problems, logs and logs / f"run-{run + 1}", "Run").seconds
            accuracies.append(credit(problems.take(rows), fitter.scores(run, problems)[0]).mean())
        return Fitted(fitter.probe, float(np.mean(accuracies)), tuple(seconds))

    def conclude(self, values: Values, out: Path) -> dict[str, Any]:
        experiment = self._experiment(values)
        with new_run(out, "best") as folder:
            result = conduct(experiment, self._table(experiment), folder)
        return {"best": {"latent": None, "grid": None} | values, "scores": result.scores}

    def _experiment(self, values: Values) -> Experiment:
        if "grid" in values:
            values = values | {"grid": parse_grid(values["grid"])}
        views, design = self._by_layer[values.get("layer")]
        design = replace(design, **{k: v for k, v in values.items() if hasattr(design, k)})
        settings = replace(self._base.settings, **values)
        return replace(self._base, settings=settings, views=views, design=design)

    @cached_property
    def _vectors(self) -> np.ndarray:
        """(sentences, views, width) for all the layers searched, from one pass."""
        table = replace(self._base, views=self._views).embed()
        return table.reshape(len(table), len(self._views), -1)

    def _table(self, experiment: Experiment) -> np.ndarray:
        vectors = self._vectors
        if experiment.views != self._views:
            vectors = vectors[:, [self._views.index(view) for view in experiment.views]]
        return vectors.reshape(len(vectors), -1)


def _with_one_test_part(experiment: Experiment) -> Experiment:
    """All runs hold out the first one's test part, and differ only in what they validate on.

    A study's runs take turns, so that one's test families are another's validation families.
    A winner chosen on those would have been chosen on its test part.
    """
    settings, (held_out, *others) = experiment.settings, experiment.tests
    if settings.runs == 1 or experiment.held_out == "given":
        return experiment
    size = others[0].rows[0][0] if others else len(experiment.problems)
    data = experiment.problems.take(np.arange(size))
    part = data.part.copy()
    part[held_out.rows[0]] = TEST
    splits, _ = make_splits(
        replace(data, part=part), settings.split, settings.runs, settings.seed, settings.train_size
    )
    held_out = replace(held_out, rows=[split.test for split in splits])
    return replace(experiment, splits=splits, tests=[held_out, *others])
