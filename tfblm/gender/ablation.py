"""How much of a noun's gender do its vectors owe to articles and to inflection?"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from tfblm.errors import InputError
from tfblm.evaluation.runs import new_run
from tfblm.gender.controls import Controls
from tfblm.gender.corpus import find_corpus
from tfblm.gender.corpus_vectors import FastTextSettings, corpus_vectors
from tfblm.gender.nouns import NounCounts, Nouns, read_nouns
from tfblm.gender.scores import Difference, Scores
from tfblm.gender.settings import ProbeSettings
from tfblm.gender.task import Task, make_task, without_rare_genders
from tfblm.gender.validation import cross_validate
from tfblm.gender.variants import Variant, variants_for
from tfblm.io.files import PathLike, Paths


@dataclass(frozen=True)
class VariantScores(Scores):
    """`cached` says that the variant's vectors came from an earlier run."""

    versus_raw: Difference
    corpus_words: int
    vocabulary: int
    cached: bool
    controls: Controls | None


@dataclass(frozen=True)
class AblationResult(NounCounts):
    """`stem_ceiling` is the best accuracy possible once nouns with one stem have one vector."""

    variants: dict[str, VariantScores]
    stem_ceiling: float
    run: Path


def gender_ablation(
    corpus: Paths,
    nouns: Paths,
    language: str,
    *,
    dimensions: int = 100,
    epochs: int = 5,
    min_count: int = 5,
    workers: int | None = None,
    articles: Iterable[str] | None = None,
    gender_map: Mapping[str, str] | None = None,
    settings: ProbeSettings | None = None,
    out: PathLike | None = None,
) -> AblationResult:
    """Train fastText on four variants of `corpus`, and probe the same nouns on the same folds.

    `epochs` are fastText's, and `settings` are the probe's. Only nouns with a vector of their
    own in every variant are probed: one made of subwords alone knows no context.
    """
    settings = settings or ProbeSettings()
    training = FastTextSettings(dimensions, epochs, min_count, settings.seed, workers)
    variants = variants_for(language, articles)
    removed = variants["no-articles"].articles
    files = find_corpus(corpus)
    with new_run(out, "gender-ablation") as run:
        kept = read_nouns(nouns, gender_map)
        kept = kept.keep((lemma not in removed for lemma in kept.lemmas), "spelled like an article")
        # Whatever can go wrong is looked for before each training, which may take hours.
        kept, task = _task(kept, variants["stemmed"], settings)
        tables, facts, stored = {}, {}, {}
        for name, found in corpus_vectors(files, variants, training):
            if name == "raw" and removed.isdisjoint(found.rows):
                raise InputError(
                    f"no article ({' '.join(sorted(removed))}) occurs {min_count} times in the "
                    f"corpus; is its language {language}?"
                )
            words = variants[name].apply(list(kept.lemmas))
            tables[name] = {
                lemma: found.vectors[found.rows[word]].copy()
                for lemma, word in zip(kept.lemmas, words, strict=True)
                if word in found.rows
            }
            stored[name] = found.path
            facts[name] = found.corpus_words, len(found.rows), found.cached
            kept = kept.keep((lemma in tables[name] for lemma in kept.lemmas), "rare in the corpus")
            kept, task = _task(kept, variants["stemmed"], settings)

        vectors = {
            n: np.array([table[lemma] for lemma in kept.lemmas]) for n, table in tables.items()
        }
        probed = cross_validate(vectors, task, settings, run)
        result = AblationResult(
            **vars(kept.summary()),
            variants={
                name: VariantScores(
                    **vars(one.scores),
                    versus_raw=one.predictions.minus(probed["raw"].predictions, settings.seed),
                    corpus_words=facts[name][0],
                    vocabulary=facts[name][1],
                    cached=facts[name][2],
                    controls=one.controls,
                )
                for name, one in probed.items()
            },
            stem_ceiling=_ceiling(task),
            run=run.path,
        )
        asked = asdict(settings) | {
            "fasttext": training,
            "vectors": stored,
            "language": language,
            "articles": sorted(removed),
            "stemmer": variants["stemmed"].stemmer,
            "gender_map": dict(gender_map or {}),
        }
        run.finish("gender-ablation", asked, [*files, *kept.files, *stored.values()], result)
    return result


def _task(nouns: Nouns, stemmed: Variant, settings: ProbeSettings) -> tuple[Nouns, Task]:
    """Nouns with one stem have one vector in the stemmed variants, so they stay on one side."""
    nouns = without_rare_genders(nouns)
    return nouns, make_task(nouns, settings, stemmed.apply(list(nouns.lemmas)))


def _ceiling(task: Task) -> float:
    counts = np.zeros((task.groups.max() + 1, len(task.classes)))
    np.add.at(counts, (task.groups, task.labels), task.tested)
    return float(counts.max(axis=1).sum() / counts.sum())
