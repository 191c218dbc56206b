"""The options that the gender commands share."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from annotated_types import Ge, Gt, Le

from tfblm.errors import InputError
from tfblm.evaluation.resumable import Seed, StudyOptions
from tfblm.io.options import Option, Options, as_given
from tfblm.io.sources import Sources
from tfblm.words.mlp import MlpClassifier

MAX_FOLDS = 50
MAX_HIDDEN = 2**14

MostEpochs = Annotated[int, Ge(1), Option("The most epochs; training stops early by itself.")]
NounSources = Annotated[
    Sources, Option("Treebanks or tables.", convert=as_given, text=list[Path], flag="--nouns")
]
GenderMap = Annotated[
    Mapping[str, str] | None,
    Option("Rename a gender, as in Fem=Com.", text=dict[str, str], flag="--map", metavar="OLD=NEW"),
]


@dataclass(frozen=True)
class ProbeSettings(Options):
    """How the gender classifier is trained and tested.

    Args:
        folds: Of the cross-validation. 1 is the paper's single 90:10 split.
        hidden: Hidden units. None is twice the input's width.
        epochs: The most epochs.
        patience: A fold stops after so many epochs without a better validation loss.
        batch_size: Nouns in a step.
        learning_rate: Adam's.
        controls: Add a control task, description length and a spelling-only baseline.
        seed: The same seed gives the same result.

    Example:
        >>> tfblm.gender_layers("sv.conllu", settings=tfblm.ProbeSettings(folds=5, controls=True))
    """

    folds: Annotated[
        int, Ge(1), Le(MAX_FOLDS), Option("Cross-validation folds; 1 is the paper's 90:10 split.")
    ] = 10
    hidden: Annotated[
        int | None, Ge(1), Le(MAX_HIDDEN), Option("Hidden units.", "twice the input")
    ] = None
    epochs: MostEpochs = 100
    patience: Annotated[int, Ge(1), Option("Epochs to wait for a better validation loss.")] = 3
    batch_size: Annotated[int, Ge(1), Option("Nouns in a step.")] = 200
    learning_rate: Annotated[float, Gt(0), Le(1), Option("Adam's.")] = 0.003
    controls: Annotated[
        bool, Option("Add a control task, description length and a spelling-only baseline.")
    ] = False
    seed: Seed = 0

    @property
    def classifier(self) -> MlpClassifier:
        how = (self.epochs, self.patience, self.batch_size, self.learning_rate)
        return MlpClassifier(self.hidden, *how)


def _settings(given: object) -> object:
    if not isinstance(given, ProbeSettings):
        raise InputError(f"settings must be a tfblm.ProbeSettings, not {given!r}")
    return given


@dataclass(frozen=True, kw_only=True)
class GenderOptions(StudyOptions):
    gender_map: GenderMap = None
    settings: Annotated[
        ProbeSettings | None,
        Option("How the classifier is trained.", convert=_settings, text=ProbeSettings),
    ] = None
