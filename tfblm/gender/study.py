"""What the gender studies share: a classifier for each language, layer or variant."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from tfblm.evaluation import scores
from tfblm.evaluation.folds import Dealer, Fold, deal, stratified_folds
from tfblm.evaluation.predictions import Predictions, baselines
from tfblm.evaluation.resumable import ResultT
from tfblm.evaluation.runs import RunRecord
from tfblm.evaluation.spec import HELD_OUT, VALIDATION, Part, Spec
from tfblm.evaluation.study import Study
from tfblm.evaluation.vectors import Vectors
from tfblm.gender.controls import BLOCK, SPELLING, control_results, control_specs
from tfblm.gender.options import GenderOptions, ProbeSettings
from tfblm.gender.scorer import GenderClassifier
from tfblm.gender.scores import gender_scores
from tfblm.gender.task import GenderTask
from tfblm.results.base import Difference
from tfblm.results.gender import GenderControls
from tfblm.results.standing import PairedScore


@dataclass(frozen=True)
class Probed:
    """Nouns, their vectors and their folds."""

    task: GenderTask
    vectors: Vectors
    folds: tuple[Fold, ...]

    def part(self, role: str = "test") -> Part:
        return Part(self.task, self.vectors, [getattr(fold, role) for fold in self.folds])

    def spec(self, system: str, settings: ProbeSettings, **others: Any) -> Spec:
        """It scores the validation part, and any other `parts`."""
        own = {field.name: getattr(settings, field.name) for field in fields(GenderClassifier)}
        others["parts"] = {VALIDATION: self.part("validation")} | others.get("parts", {})
        how = (GenderClassifier(**own), self.folds, settings.seed)
        return Spec(system, self.task, self.vectors, *how, label=f"Training on {system}", **others)


class GenderStudy(Study[ResultT]):
    def __init__(self, options: GenderOptions) -> None:
        self.probe = options.settings or ProbeSettings()
        self.dealer: Dealer = deal
        self.settings = vars(self.probe) | {"gender_map": dict(options.gender_map or {})}

    @abstractmethod
    def make_systems(self) -> dict[str, Probed]:
        """Each name is also that of its weights and logs."""

    @cached_property
    def systems(self) -> dict[str, Probed]:
        return self.make_systems()

    def folds(self, task: GenderTask) -> tuple[Fold, ...]:
        how = (self.probe.folds, self.probe.seed, self.dealer)
        return tuple(stratified_folds(task.labels, task.groups, *how))

    def tests(self, name: str) -> dict[str, Part]:
        """What this system is tested on. Its own nouns come first."""
        return {HELD_OUT: self.systems[name].part()}

    def extend(self, finished: RunRecord) -> bool:
        had, asked = finished.settings["controls"], self.settings["controls"]
        self.settings["controls"] = bool(had or asked)
        return bool(asked and not had)

    def make_specs(self) -> Iterator[Spec]:
        probes = []
        for name, one in self.systems.items():
            files = {"logs": Path("logs", name), "weights": Path("weights", f"{name}.keras")}
            probes.append(one.spec(name, self.probe, parts=self.tests(name), **files))
        yield from probes
        for probe in probes:
            yield from control_specs(
                self.systems[probe.system].task, probe, self.settings["controls"]
            )

    def labels(self, spec: Spec, name: str) -> Mapping[str, object] | None:
        system, _, control = spec.system.partition(": ")
        if control.startswith(BLOCK):
            return None
        return ({"control": control} if control else {}) | {"system": system}

    def scores(self, predictions: Predictions, name: str) -> dict[str, Any]:
        """The fields of `GenderScores`, on the system's own nouns."""
        frame = predictions.of(name, HELD_OUT)
        return vars(gender_scores(self.systems[name].task, frame))

    def gain(self, predictions: Predictions, name: str) -> Difference:
        """On the first system."""
        own, first = (predictions.of(one, HELD_OUT) for one in (name, next(iter(self.systems))))
        return scores.difference(own, first)

    def controls(self, predictions: Predictions, name: str) -> GenderControls | None:
        if not self.settings["controls"]:
            return None
        (probe,), own = self.specs_of(name), next(iter(self.tests(name)))
        return control_results(self.systems[name].task, probe, own, predictions)

    def baselines(
        self, predictions: Predictions, system: str, name: str = HELD_OUT, target: str = ""
    ) -> dict[str, PairedScore]:
        """Of a system on the set of this `name`, whose nouns are its own or the `target`'s."""
        frame, target = predictions.of(system, name), target or system
        spelling = {SPELLING: predictions.of(f"{target}: {SPELLING}", HELD_OUT)}
        others = baselines(self.systems[target].task, frame) | spelling
        return {other: scores.paired(frame, theirs) for other, theirs in others.items()}

    def validation(self, predictions: Predictions) -> dict[str, float]:
        """Of each saved classifier, which is the first fold's."""
        return {n: scores.fold_accuracies(predictions.of(n, VALIDATION))[0] for n in self.systems}
