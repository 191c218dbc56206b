"""Which layers of a contextual encoder hold a noun's gender?"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from tfblm.encoders.protocol import Word
from tfblm.encoders.registry import DEFAULT_ENCODER, load_word_encoder, view_of
from tfblm.encoders.store import embed_words
from tfblm.errors import InputError, require_at_least, require_choice
from tfblm.evaluation.runs import new_run
from tfblm.gender.controls import Controls
from tfblm.gender.nouns import NounCounts, Nouns, read_nouns
from tfblm.gender.scores import Difference, Scores
from tfblm.gender.settings import ProbeSettings
from tfblm.gender.task import make_task, without_rare_genders
from tfblm.gender.treebank import Occurrence
from tfblm.gender.validation import cross_validate
from tfblm.io.files import PathLike, Paths

INPUTS = ("sentence", "lemma")
FEATURES = ("Definite", "Number")


@dataclass(frozen=True)
class Layer(Scores):
    """`versus_first` is the gain on the first layer probed.

    `breakdown` scores the occurrences that have a feature ("Definite=Def") or both features
    ("Definite=Def|Number=Sing").
    """

    layer: int
    versus_first: Difference
    breakdown: dict[str, Scores]
    controls: Controls | None


@dataclass(frozen=True)
class LayersResult(NounCounts):
    """`words` were encoded for the nouns. The saved models give `classes`, in that order."""

    layers: list[Layer]
    words: int
    run: Path


def gender_layers(
    paths: Paths,
    encoder: str = DEFAULT_ENCODER,
    *,
    input: str = "sentence",
    occurrences: int = 1,
    max_nouns: int | None = None,
    layers: Sequence[int] | None = None,
    precision: str = "float32",
    gender_map: Mapping[str, str] | None = None,
    settings: ProbeSettings | None = None,
    out: PathLike | None = None,
) -> LayersResult:
    """Probe each layer (or those in `layers`, where -1 is the last) on the same folds.

    A noun is encoded in up to so many `occurrences`, drawn at random from its treebank sentences,
    or as its bare lemma. Each lemma counts once, however often it occurs.
    """
    settings = settings or ProbeSettings()
    require_choice("input", input, INPUTS)
    require_at_least(1, occurrences=occurrences, max_nouns=max_nouns)
    with new_run(out, "gender-layers") as run:
        random = np.random.default_rng([settings.seed, 3])
        nouns = _choose(read_nouns(paths, gender_map), input, max_nouns, random)
        task = make_task(nouns, settings)
        forms: dict[str, np.ndarray] = {}
        if input == "lemma":
            words = [Word((lemma,), 0, lemma, 0, len(lemma)) for lemma in nouns.spellings]
        else:
            drawn = [
                [found[i] for i in random.permutation(len(found))[:occurrences]]
                for found in nouns.occurrences
            ]
            task = task.repeat([len(found) for found in drawn])
            words = [occurrence.word() for found in drawn for occurrence in found]
            forms = _forms([occurrence for found in drawn for occurrence in found])
        task = task.spelled([word.tokens[word.position] for word in words])

        model = load_word_encoder(encoder, precision)
        chosen = sorted({view_of(model, n, "mean").layer for n in layers or range(model.depth + 1)})
        vectors = embed_words(model, words)
        tables = {f"layer-{layer}": vectors[:, layer] for layer in chosen}
        probed = list(cross_validate(tables, task, settings, run).values())

        seed = settings.seed
        result = LayersResult(
            **vars(nouns.summary()),
            layers=[
                Layer(
                    **vars(found.scores),
                    layer=layer,
                    versus_first=found.predictions.minus(probed[0].predictions, seed),
                    breakdown={
                        form: found.predictions.scores(seed, rows)
                        for form, rows in forms.items()
                        if np.any(rows & task.tested)
                    },
                    controls=found.controls,
                )
                for layer, found in zip(chosen, probed, strict=True)
            ],
            words=len(words),
            run=run.path,
        )
        asked = asdict(settings) | {
            "encoder": encoder,
            "encoder_identity": model.identity,
            "precision": precision,
            "input": input,
            "occurrences": occurrences,
            "max_nouns": max_nouns,
            "gender_map": dict(gender_map or {}),
        }
        run.finish("gender-layers", asked, nouns.files, result)
    return result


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
