"""Tuning the gender classifier."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tfblm.errors import InputError, require_seed
from tfblm.gender.classifiers import FoldClassifiers
from tfblm.gender.languages import load_languages
from tfblm.gender.scores import Scores
from tfblm.gender.settings import ProbeSettings
from tfblm.gender.task import TEST, TRAIN, VALIDATION, Task, make_task, stratified_folds
from tfblm.gender.transfer import gender_transfer
from tfblm.io.files import PathLike, Paths
from tfblm.tuning.search import Search, search
from tfblm.tuning.space import Fitted, Objective, Values, choices

_NAME = "nouns"
_WIDTH_FACTORS = (0.125, 0.25, 0.5, 1, 2, 4)
_RATES = (0.0003, 0.001, 0.003, 0.01, 0.03)


@dataclass(frozen=True)
class GenderSearch(Search):
    """`test` is the winner's score on the tenth of the nouns that no trial saw."""

    test: Scores | None = None


def gender_tune(
    nouns: Paths,
    vectors: PathLike,
    *,
    out: PathLike | None = None,
    tuner: str | None = None,
    trials: int | None = None,
    **options: Any,
) -> GenderSearch:
    """Choose the classifier's hidden size by validation loss, and test the winner once.

    `options` are those of `GenderStudy`. The others are as in `tfblm.tune`.
    """
    study = GenderStudy(nouns, vectors, **options)
    return search("gender-tune", study, study.conclude, GenderSearch, tuner, trials, out)


class GenderStudy:
    """`hidden` and `learning_rate` each take a value, several, or "all".

    A trial is cross-validated in `folds`, all within the nouns that are not held out.
    """

    # Every trial has the same cross-entropy, which tells apart more of them than accuracy does.
    objective = Objective("validation_loss", "min")

    def __init__(
        self,
        nouns: Paths,
        vectors: PathLike,
        hidden: object = "all",
        learning_rate: object = None,
        folds: int = 5,
        epochs: int = ProbeSettings.epochs,
        seed: int = 0,
        gender_map: Mapping[str, str] | None = None,
    ) -> None:
        require_seed(seed)
        self._settings = ProbeSettings(folds, epochs=epochs, seed=seed)
        self._vectors, self._map = Path(vectors), dict(gender_map or {})
        self._language = load_languages({_NAME: nouns}, {_NAME: vectors}, {}, gender_map)[_NAME]
        self.task = _inner_folds(make_task(self._language.nouns, self._outer), folds, seed)
        self._width = self._language.vectors.shape[1]
        sizes = [max(1, round(self._width * factor)) for factor in _WIDTH_FACTORS]
        self.space = {"hidden": choices("hidden", hidden, int, sizes)}
        if learning_rate is not None:
            self.space["learning_rate"] = choices("learning_rate", learning_rate, float, _RATES)
        for name, values in self.space.items():
            for value in values:
                replace(self._settings, **{name: value})  # This checks it.
        self.epochs, self.seed = epochs, seed
        self.files = [*self._language.nouns.files, self._vectors]

    @property
    def settings(self) -> dict[str, Any]:
        fixed = {k: v for k, v in asdict(self._settings).items() if k not in self.space}
        return fixed | {"gender_map": self._map}

    def load(self) -> None:
        """The vectors were read to check them."""

    def build(self, values: Values) -> Any:
        from tfblm.probes.gender_classifier import gender_classifier

        folds, classes = self._settings.folds, len(self.task.classes)
        return gender_classifier(folds, self._width, values["hidden"], classes)

    def fit(self, values: Values, epochs: int, logs: Path | None = None) -> Fitted:
        """The probe holds a classifier for each fold."""
        settings = replace(self._settings, epochs=epochs, **values)
        tables = {_NAME: self._language.vectors}
        classifiers = FoldClassifiers(tables, len(self.task.classes), settings)
        loss = classifiers.fit(_NAME, self.task, logs=logs)
        return Fitted(classifiers.probe, loss, classifiers.seconds)

    def conclude(self, values: Values, out: Path) -> dict[str, Any]:
        result = gender_transfer(
            {_NAME: self._language.nouns.files},
            {_NAME: self._vectors},
            gender_map=self._map,
            settings=replace(self._outer, **values),
            out=out,
        )
        pair = vars(result.pairs[_NAME][_NAME])
        return {"best": values, "test": Scores(**{k: pair[k] for k in Scores.__annotations__})}

    @property
    def _outer(self) -> ProbeSettings:
        """One 90:10 split. With more folds, each test noun would be another fold's validation."""
        return replace(self._settings, folds=1)


def _inner_folds(task: Task, folds: int, seed: int) -> Task:
    """Every fold keeps the task's one test part, and validates on another share of the rest."""
    rest = ~task.tested
    names, groups = np.unique(task.groups[rest], return_inverse=True)
    if len(names) < folds:
        raise InputError(f"{len(names)} nouns are too few for {folds} folds")
    held = stratified_folds(task.labels[rest], groups, folds, seed) == TEST
    roles = np.full((len(task), folds), TEST, np.int8)
    roles[rest] = np.where(held, VALIDATION, TRAIN)
    return replace(task, roles=roles)
