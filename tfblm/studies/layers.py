"""Which layers of a contextual encoder hold a noun's gender?"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from annotated_types import Ge

from tfblm.encoders.protocol import Word
from tfblm.encoders.registry import DEFAULT_ENCODER, load_word_encoder, view_of
from tfblm.errors import InputError
from tfblm.evaluation.predictions import Predictions
from tfblm.evaluation.resumable import EncoderChoice, Precision
from tfblm.evaluation.spec import HELD_OUT
from tfblm.evaluation.vectors import EncodedWords, LayerVectors
from tfblm.gender.nouns import Nouns, read_nouns
from tfblm.gender.options import GenderOptions
from tfblm.gender.scores import gender_scores
from tfblm.gender.study import GenderStudy, Probed
from tfblm.gender.task import make_task, without_rare_genders
from tfblm.gender.treebank import Occurrence
from tfblm.io.options import Option, as_given, several, takes
from tfblm.io.sources import Sources
from tfblm.results.gender import LayerScores, LayersResult

FEATURES = ("Definite", "Number")


@dataclass(frozen=True)
class LayersOptions(GenderOptions):
    paths: Annotated[
        Sources, Option("CoNLL-U files, tables or folders.", convert=as_given, text=list[Path])
    ]
    encoder: EncoderChoice = DEFAULT_ENCODER
    _: KW_ONLY
    input: Annotated[
        str, Option("sentence, or lemma for the bare noun.", choices=("sentence", "lemma"))
    ] = "sentence"
    occurrences: Annotated[int, Ge(1), Option("The most sentences for each lemma.")] = 1
    max_nouns: Annotated[int | None, Ge(1), Option("Sample so many lemmas.")] = None
    layers: Annotated[
        int | Sequence[int] | None,
        Option("0 is the embeddings, -1 the last.", "all", text=list[int], flag="--layer"),
    ] = None
    precision: Precision = "float32"


@takes(LayersOptions)
def gender_layers(options: LayersOptions) -> LayersResult:
    """Probe each layer of a contextual encoder for gender, on the same folds.

    A noun is encoded in sentences drawn at random from its treebank, or as its bare lemma. Each
    lemma counts once, however often it occurs.

    Example:
        >>> tfblm.gender_layers("sv.conllu", layers=[0, 8]).to_frame()[["layer", "accuracy"]]
    """
    return LayersStudy(options).run(options)


class LayersStudy(GenderStudy[LayersResult]):
    kind = "gender-layers"

    def __init__(self, options: LayersOptions) -> None:
        super().__init__(options)
        random = np.random.default_rng([self.probe.seed, 3])
        nouns = read_nouns(options.paths, options.gender_map)
        self.nouns = nouns = _choose(nouns, options.input, options.max_nouns, random)
        self.words = [Word((lemma,), 0, lemma, 0, len(lemma)) for lemma in nouns.spellings]
        counts, self.forms = [1] * len(nouns), dict[str, np.ndarray]()
        if options.input == "sentence":
            drawn = [
                [found[i] for i in random.permutation(len(found))[: options.occurrences]]
                for found in nouns.occurrences
            ]
            counts, every = list(map(len, drawn)), [one for found in drawn for one in found]
            self.words, self.forms = [one.word() for one in every], _forms(every)
        spelled = [word.tokens[word.position] for word in self.words]
        self.task = make_task(nouns, self.probe.folds).occurring(counts, spelled)
        self.encoder = encoder = load_word_encoder(options.encoder, options.precision, self.words)
        wanted = several(options.layers) if options.layers else range(encoder.depth + 1)
        self.checksums = nouns.checksums
        self.settings |= {
            **{k: getattr(options, k) for k in ("precision", "input", "occurrences", "max_nouns")},
            "layers": sorted({view_of(encoder, number, "mean").layer for number in wanted}),
            "encoder": encoder.name,
            "encoder_identity": encoder.identity,
        }

    def make_systems(self) -> dict[str, Probed]:
        folds, encoded = self.folds(self.task), EncodedWords(self.words, self.encoder)
        return {
            f"layer-{n}": Probed(self.task, LayerVectors(encoded, n), folds)
            for n in self.settings["layers"]
        }

    def summarise(self, predictions: Predictions, folder: Path) -> LayersResult:
        layers = []
        for number, name in zip(self.settings["layers"], self.systems, strict=True):
            frame = predictions.of(name, HELD_OUT)
            parts = {form: frame[has[frame["item"].to_numpy()]] for form, has in self.forms.items()}
            breakdown = {
                form: gender_scores(self.task, part) for form, part in parts.items() if len(part)
            }
            layers.append(
                LayerScores(
                    **self.scores(predictions, name),
                    layer=number,
                    versus_first=self.gain(predictions, name),
                    breakdown=breakdown,
                    controls=self.controls(predictions, name),
                )
            )
        return LayersResult(
            **vars(self.nouns.summary()),
            layers=layers,
            words=len(self.words),
            validation=self.validation(predictions),
            baselines={name: self.baselines(predictions, name) for name in self.systems},
            run=folder,
        )


def _choose(nouns: Nouns, input: str, limit: int | None, random: np.random.Generator) -> Nouns:
    if input == "sentence":
        nouns = nouns.keep(nouns.occurrences, "no sentence")
        if not nouns:
            raise InputError("a table has no sentences; give CoNLL-U files, or use --input lemma")
    if limit:
        nouns = nouns.keep(random.permutation(len(nouns)) < limit, "not sampled")
    return without_rare_genders(nouns)


def _forms(occurrences: Sequence[Occurrence]) -> dict[str, np.ndarray]:
    """For each value of each feature, and each pair of them, a mask over the occurrences."""
    names = []
    for features in (occurrence.features for occurrence in occurrences):
        # "Def,Ind" says that the form doesn't tell.
        marked = [f"{n}={features[n]}" for n in FEATURES if (features.get(n) or "").isalpha()]
        names.append({*marked, "|".join(marked)} - {""})
    return {name: np.array([name in own for own in names]) for name in sorted(set().union(*names))}
