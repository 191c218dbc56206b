"""Tuning the gender classifier."""

from dataclasses import KW_ONLY, dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge

from tfblm.errors import InputError
from tfblm.evaluation.folds import Fold, deal, stratified_folds
from tfblm.evaluation.migrations import FIRST_RELEASES, deal_of_format_1
from tfblm.evaluation.predictions import Predictions
from tfblm.evaluation.resumable import Seed
from tfblm.evaluation.scores import cross_entropy
from tfblm.evaluation.spec import Spec
from tfblm.gender.languages import load_languages
from tfblm.gender.options import GenderMap, MostEpochs, NounSources, ProbeSettings
from tfblm.io.options import Option, as_given, takes
from tfblm.io.sources import WordVectorSource
from tfblm.results.gender import GenderScores, TransferResult
from tfblm.results.search import GenderSearchResult, Values
from tfblm.studies.transfer import TransferOptions, TransferStudy
from tfblm.tuning.search import Search, combinations
from tfblm.tuning.space import Choices, Objective, SearchOptions, choices, searched
from tfblm.words.mlp import LOSS_FLOOR
from tfblm.words.task import LabelTask

_NAME = "nouns"
_WIDTH_FACTORS = (0.125, 0.25, 0.5, 1, 2, 4)
_RATES = (0.0003, 0.001, 0.003, 0.01, 0.03)


@dataclass(frozen=True)
class GenderTuneOptions(SearchOptions):
    nouns: NounSources
    vectors: Annotated[WordVectorSource, Option("Word vectors.", convert=as_given, text=Path)]
    _: KW_ONLY
    hidden: Annotated[Choices, searched("an eighth to four times the input", "all")] = None
    learning_rate: Annotated[Choices, searched("0.0003 to 0.03", "0.003")] = None
    folds: Annotated[int, Ge(1), Option("Validation folds to average a trial over.")] = 5
    epochs: MostEpochs = ProbeSettings.epochs
    gender_map: GenderMap = None
    seed: Seed = 0


@takes(GenderTuneOptions)
def gender_tune(options: GenderTuneOptions) -> GenderSearchResult:
    """Search the classifier's hidden size on validation data, and test the winner once.

    Example:
        >>> tfblm.gender_tune("sv.conllu", "sv.vec", hidden=[50, 600]).test.accuracy
    """
    return GenderSearch(options).run(options)


class GenderSearch(Search[GenderSearchResult]):
    """A trial is cross-validated within the nouns that one 90:10 split doesn't hold out."""

    kind, result = "gender-tune", GenderSearchResult
    # Every trial has the same cross-entropy, which tells apart more of them than accuracy does.
    objective = Objective("validation_loss", "min")

    def __init__(self, options: GenderTuneOptions) -> None:
        self.probe = ProbeSettings(options.folds, epochs=options.epochs, seed=options.seed)
        nouns, vectors = {_NAME: options.nouns}, {_NAME: options.vectors}
        self._options = TransferOptions(nouns, vectors, gender_map=options.gender_map)
        self._languages = load_languages(nouns, vectors, {}, options.gender_map)
        self._width = self._languages[_NAME].vectors.shape[1]
        sizes = [max(1, round(self._width * factor)) for factor in _WIDTH_FACTORS]
        hidden = "all" if options.hidden is None else options.hidden
        space = {"hidden": choices("hidden", hidden, int, sizes)}
        if options.learning_rate is not None:
            space["learning_rate"] = choices("learning_rate", options.learning_rate, float, _RATES)
        for values in combinations(space):
            replace(self.probe, **values)  # This checks them.
        self.settings = vars(self.probe) | {"gender_map": dict(options.gender_map or {})}
        self.checksums = self._languages[_NAME].checksums
        super().__init__(options, space, options.epochs, options.seed)
        begun = (options.out and self.request.stored(Path(options.out))) or {}
        self._dealer = deal_of_format_1 if begun.get("tfblm") in FIRST_RELEASES else deal
        outer = self.winner({}).systems[_NAME]
        self.nouns = replace(outer, folds=self._inner_folds(outer.task, *outer.folds))

    def _inner_folds(self, task: LabelTask, outer: Fold) -> tuple[Fold, ...]:
        """Every fold keeps the one test part, and validates on another share of the rest."""
        rest, folds = np.sort(outer.seen), self.probe.folds
        if (count := len(set(task.groups[rest]))) < folds:
            raise InputError(f"{count} unrelated nouns are too few for {folds} folds")
        inner = stratified_folds(
            task.labels[rest], task.groups[rest], folds, self.seed, self._dealer
        )
        return tuple(Fold(rest[np.sort(one.seen)], rest[one.test], outer.test) for one in inner)

    def trial_specs(self, values: Values, epochs: int, logs: Path) -> list[Spec]:
        settings = replace(self.probe, epochs=epochs, **values)
        return [self.nouns.spec(_NAME, settings.classifier, self.seed, logs=logs, optional=True)]

    def trial_score(self, predictions: Predictions) -> float:
        folds = predictions.table.groupby("fold")
        return float(np.mean([cross_entropy(own, LOSS_FLOOR) for _, own in folds]))

    def build(self, values: Values) -> Any:
        scorer = replace(self.probe, **values).classifier
        return scorer.build(self.probe.folds, self._width, len(self.nouns.task.classes))

    def winner(self, values: Values) -> TransferStudy:
        """With more folds than one, each test noun would be another fold's validation noun."""
        options = replace(self._options, settings=replace(self.probe, folds=1, **values))
        study = TransferStudy(options, self._languages)
        study.dealer = self._dealer
        if self._dealer is deal_of_format_1:
            study.tasks = {n: replace(t, stems=t.lemma_numbers) for n, t in study.tasks.items()}
        return study

    def outcome(self, values: Values, tested: TransferResult) -> dict[str, Any]:
        pair = tested.pairs[_NAME][_NAME]
        return {
            "best": values,
            "baselines": tested.baselines[f"{_NAME}:{_NAME}"],
            "test": GenderScores(*(vars(pair)[f.name] for f in fields(GenderScores))),
        }
