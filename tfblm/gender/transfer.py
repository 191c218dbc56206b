"""Does a gender classifier trained on one language work on another?"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tfblm.evaluation.runs import new_run
from tfblm.gender.boards import log_classifier
from tfblm.gender.classifiers import FoldClassifiers
from tfblm.gender.controls import Controls, run_controls, spelling_predictions
from tfblm.gender.languages import Dictionaries, load_languages
from tfblm.gender.nouns import NounCounts
from tfblm.gender.scores import PREDICTION_COLUMNS, Difference, Predictions, Scores
from tfblm.gender.settings import ProbeSettings
from tfblm.gender.task import Task, make_task
from tfblm.io.files import PathLike, Paths
from tfblm.io.records import write_arrays

Matrix = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Pair(Scores):
    """One source's classifier on one target's nouns.

    `same_spelling` of the tested nouns are spelled like a source noun, and `new_spellings`
    scores the rest, if any. `versus_own` is the gain on the target's own classifier.
    """

    same_spelling: int
    new_spellings: Scores | None
    versus_own: Difference


@dataclass(frozen=True)
class LanguageSummary(NounCounts):
    """`dictionary_pairs` is 0 where the vectors were used as they are."""

    coverage: float
    dictionary_pairs: int
    controls: Controls | None


@dataclass(frozen=True)
class TransferResult:
    """The matrices and `pairs` go from source to target. The saved models give `classes`."""

    accuracy: Matrix
    balanced_accuracy: Matrix
    corrected: Matrix
    majority: dict[str, float]
    pairs: dict[str, dict[str, Pair]]
    languages: dict[str, LanguageSummary]
    classes: tuple[str, ...]
    run: Path


def gender_transfer(
    nouns: Mapping[str, Paths],
    vectors: Mapping[str, PathLike],
    dictionaries: Dictionaries | None = None,
    *,
    gender_map: Mapping[str, str] | None = None,
    settings: ProbeSettings | None = None,
    out: PathLike | None = None,
) -> TransferResult:
    """Train on each language and test on all. Each fold is tested on every language's same fold.

    `dictionaries`, such as {("sv", "da"): "sv-da.txt"}, align vectors that are not aligned yet.
    """
    settings, dictionaries = settings or ProbeSettings(), dictionaries or {}
    with new_run(out, "gender-transfer") as run:
        languages = load_languages(nouns, vectors, dictionaries, gender_map)
        tasks = {name: make_task(language.nouns, settings) for name, language in languages.items()}
        classes = next(iter(tasks.values())).classes
        tables = {name: language.vectors for name, language in languages.items()}
        classifiers = FoldClassifiers(tables, len(classes), settings)

        predicted: dict[str, dict[str, Predictions]] = {}
        summaries = {}
        for source, language in languages.items():
            classifiers.fit(source, tasks[source], logs=run.logs(source))
            classifiers.save(run.weights(source))
            if language.alignment:
                file = run.weights(source).with_suffix(".alignment.safetensors")
                write_arrays(file, asdict(language.alignment))
            predicted[source] = {name: classifiers.predict(name, tasks[name]) for name in tasks}
            own = predicted[source][source]
            log_classifier(classifiers.probe, language.vectors, own, run.logs(source))
            controls = None
            if settings.controls:
                spelling = spelling_predictions(tasks[source])
                controls = run_controls(classifiers, source, own, spelling)
            summaries[source] = LanguageSummary(
                **vars(language.nouns.summary()),
                coverage=language.coverage,
                dictionary_pairs=language.dictionary_pairs,
                controls=controls,
            )

        pairs = {
            source: {t: _pair(tasks[source], row[t], predicted[t][t], settings.seed) for t in row}
            for source, row in predicted.items()
        }

        def matrix(score: str) -> Matrix:
            return {s: {t: getattr(row[t], score) for t in row} for s, row in pairs.items()}

        result = TransferResult(
            matrix("accuracy"),
            matrix("balanced_accuracy"),
            matrix("corrected"),
            {name: pairs[name][name].majority for name in pairs},
            pairs,
            summaries,
            classes,
            run.path,
        )
        run.write_predictions(
            ("source", "target", *PREDICTION_COLUMNS),
            ((s, t, *row) for s in tasks for t in tasks for row in predicted[s][t].table()),
        )
        asked: dict[str, Any] = asdict(settings) | {
            "nouns": {name: language.nouns.files for name, language in languages.items()},
            "vectors": dict(vectors),
            "dictionaries": {":".join(link): path for link, path in dictionaries.items()},
            "gender_map": dict(gender_map or {}),
        }
        files = [file for language in languages.values() for file in language.nouns.files]
        files += map(Path, [*vectors.values(), *dictionaries.values()])
        run.finish("gender-transfer", asked, files, result)
    return result


def _pair(source: Task, predicted: Predictions, own: Predictions, seed: int) -> Pair:
    target = predicted.task
    # Within a language, the folds already keep a tested noun out of training.
    known = set() if source is target else set(source.lemmas)
    same = np.array([lemma in known for lemma in target.lemmas]) & target.tested
    scores = predicted.scores(seed, source=source)
    new_spellings = None
    if same.sum() < scores.nouns:
        new_spellings = predicted.scores(seed, ~same, source) if same.any() else scores
    return Pair(
        **vars(scores),
        same_spelling=int(same.sum()),
        new_spellings=new_spellings,
        versus_own=predicted.minus(own, seed),
    )
