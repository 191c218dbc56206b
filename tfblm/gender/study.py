"""What the gender studies share: their settings, and scores in which each lemma counts once."""

from typing import Any

from pandas import DataFrame

from tfblm.evaluation import scores
from tfblm.evaluation.folds import Dealer, Fold, deal, stratified_folds
from tfblm.evaluation.predictions import Predictions
from tfblm.evaluation.resumable import ResultT
from tfblm.evaluation.spec import HELD_OUT
from tfblm.gender.options import GenderOptions, ProbeSettings
from tfblm.gender.scores import gender_scores
from tfblm.results.base import Difference
from tfblm.results.gender import Baseline, GenderControls
from tfblm.results.standing import PairedScore
from tfblm.words.controls import SHUFFLED, description_length, shuffled
from tfblm.words.study import ClassifierStudy, against_baselines
from tfblm.words.study import Probed as Probed
from tfblm.words.task import LabelTask


class GenderStudy(ClassifierStudy[ResultT]):
    def __init__(self, options: GenderOptions) -> None:
        self.probe = options.settings or ProbeSettings()
        self.classifier = self.probe.classifier
        self.dealer: Dealer = deal
        self.settings = vars(self.probe) | {"gender_map": dict(options.gender_map or {})}

    def folds(self, task: LabelTask) -> tuple[Fold, ...]:
        how = (self.probe.folds, self.probe.seed, self.dealer)
        return tuple(stratified_folds(task.labels, task.groups, *how))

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
        task, probe, own = self.systems[name].task, self.probes[name], next(iter(self.tests(name)))

        def baseline(task: LabelTask, theirs: DataFrame) -> Baseline:
            gain = scores.difference(predictions.of(name, own), theirs)
            return Baseline(gender_scores(task, theirs), gain, gain.interval[0] <= 0)

        return GenderControls(
            baseline(shuffled(task, probe.seed), predictions.of(f"{name}: {SHUFFLED}", HELD_OUT)),
            description_length(task, probe, predictions),
            baseline(task, self.spelling(predictions, name, own)),
        )

    def baselines(
        self, predictions: Predictions, system: str, name: str = HELD_OUT, target: str = ""
    ) -> dict[str, PairedScore]:
        """Of a system on the set of this `name`, whose nouns are its own or the `target`'s."""
        target = target or system
        spelling = self.spelling(predictions, target, name)
        return against_baselines(self.systems[target].task, predictions.of(system, name), spelling)
