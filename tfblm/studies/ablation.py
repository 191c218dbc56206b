"""How much of a noun's gender do its vectors owe to articles and to inflection?"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge

from tfblm.encoders.spellings import bare, closest
from tfblm.errors import InputError
from tfblm.evaluation.predictions import Predictions
from tfblm.evaluation.vectors import FixedVectors
from tfblm.gender.corpus import find_corpus
from tfblm.gender.corpus_vectors import FastTextSettings, corpus_vectors
from tfblm.gender.nouns import Nouns, read_nouns
from tfblm.gender.options import GenderOptions, NounSources
from tfblm.gender.study import GenderStudy, Probed
from tfblm.gender.task import make_task, without_rare_genders
from tfblm.gender.variants import variants_for
from tfblm.io.options import Option, as_given, takes
from tfblm.io.sources import Sources, labelled
from tfblm.results.gender import AblationResult, VariantScores


@dataclass(frozen=True)
class AblationOptions(GenderOptions):
    corpus: Annotated[
        Sources,
        Option("Text files, Wikipedia dumps or folders.", convert=as_given, text=list[Path]),
    ]
    nouns: NounSources
    language: Annotated[str, Option("For the stemmer and articles, such as sv.")]
    _: KW_ONLY
    dimensions: Annotated[int, Ge(1), Option("The size of fastText's vectors.")] = 100
    epochs: Annotated[int, Ge(1), Option("fastText's passes over the corpus.")] = 5
    min_count: Annotated[int, Ge(1), Option("Rarer words get no vector.")] = 5
    workers: Annotated[
        int | None, Ge(1), Option("Threads; only 1 repeats exactly.", "all cores")
    ] = None
    articles: Annotated[
        str | Sequence[str] | None,
        Option("Remove these, as in en,ett.", "built in", text=list[str], metavar="WORDS"),
    ] = None


@takes(AblationOptions)
def gender_ablation(options: AblationOptions) -> AblationResult:
    """Train fastText on a corpus with and without articles and endings, and probe each.

    The same nouns are probed on the same folds: those with a vector of their own in every variant,
    since one made of subwords alone knows no context.

    Example:
        >>> result = tfblm.gender_ablation("corpus.txt", "sv.conllu", "sv")
        >>> result.variants["no-articles"].versus_raw
    """
    return AblationStudy(options).run(options)


class AblationStudy(GenderStudy[AblationResult]):
    kind = "gender-ablation"

    def __init__(self, options: AblationOptions) -> None:
        super().__init__(options)
        how = (options.dimensions, options.epochs, options.min_count)
        self.fasttext = FastTextSettings(*how, self.probe.seed, options.workers)
        self.variants = variants_for(options.language, options.articles)
        self.corpus, self.removed = (
            find_corpus(options.corpus),
            self.variants["no-articles"].articles,
        )
        nouns = read_nouns(options.nouns, options.gender_map)
        self.words = {lemma: lemma for lemma in nouns.lemmas}  # As the corpus spells each.
        articles = set(map(bare, self.removed))
        self._keep(
            nouns, [bare(k) not in articles for k in nouns.lemmas], "spelled like an article"
        )
        self.checksums = {labelled(k, "corpus"): sha for k, sha in self.corpus.checksums.items()}
        self.checksums |= nouns.checksums
        self.settings |= {
            "fasttext": self.fasttext,
            "vectors": {},
            "language": options.language,
            "articles": sorted(self.removed),
            "stemmer": self.variants["stemmed"].stemmer,
        }

    def _keep(self, nouns: Nouns, wanted: list[bool], reason: str) -> None:
        """Whatever can go wrong is looked for here before each training, which may take hours."""
        self.nouns = without_rare_genders(nouns.keep(wanted, reason))
        # Nouns with one stem have one vector in the stemmed variants, so they stay on one side.
        self.stems = self.variants["stemmed"].apply([self.words[k] for k in self.nouns.lemmas])
        self.task = make_task(self.nouns, self.probe.folds, self.stems)

    def make_systems(self) -> dict[str, Probed]:
        tables, self.facts = {}, dict[str, dict[str, Any]]()
        for name, found in corpus_vectors(self.corpus, self.variants, self.fasttext):
            if name == "raw" and self.removed.isdisjoint(found.rows):
                raise InputError(
                    f"no article ({' '.join(sorted(self.removed))}) occurs "
                    f"{self.fasttext.min_count} times in the corpus; is its language "
                    f"{self.settings['language']}?"
                )
            lemmas = list(self.nouns.lemmas)
            if name == "raw":
                self.words |= closest(lemmas, found.rows)
            forms = self.variants[name].apply([self.words[lemma] for lemma in lemmas])
            words = zip(lemmas, forms, strict=True)
            tables[name] = {
                k: found.vectors[found.rows[w]].copy() for k, w in words if w in found.rows
            }
            self.facts[name] = {
                "corpus_words": found.corpus_words,
                "vocabulary": len(found.rows),
                "cached": found.cached,
            }
            self.settings["vectors"][name] = found.path
            self.checksums[str(found.path)] = found.checksum
            self._keep(
                self.nouns, [lemma in tables[name] for lemma in lemmas], "rare in the corpus"
            )
        folds, lemmas = self.folds(self.task), list(self.nouns.lemmas)
        return {
            name: Probed(self.task, FixedVectors(np.array([table[k] for k in lemmas])), folds)
            for name, table in tables.items()
        }

    def summarise(self, predictions: Predictions, folder: Path) -> AblationResult:
        task, tested = self.task, np.concatenate(self.systems["raw"].part().rows)
        stems = np.unique(self.stems, return_inverse=True)[1]
        counts = np.zeros((stems.max() + 1, len(task.classes)))
        np.add.at(counts, (stems[tested], task.labels[tested]), 1)
        variants = {
            name: VariantScores(
                **self.scores(predictions, name),
                **facts,
                versus_raw=self.gain(predictions, name),
                controls=self.controls(predictions, name),
            )
            for name, facts in self.facts.items()
        }
        return AblationResult(
            **vars(self.nouns.summary()),
            variants=variants,
            stem_ceiling=float(counts.max(axis=1).sum() / counts.sum()),
            validation=self.validation(predictions),
            baselines={name: self.baselines(predictions, name) for name in self.systems},
            run=folder,
        )
