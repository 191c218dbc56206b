"""Does a gender classifier trained on one language work on another?"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from tfblm.encoders.spellings import bare
from tfblm.errors import InputError
from tfblm.evaluation.predictions import Predictions
from tfblm.evaluation.scores import difference
from tfblm.evaluation.spec import Part, Spec
from tfblm.evaluation.vectors import FixedVectors
from tfblm.gender.languages import Dictionaries, Language, load_languages
from tfblm.gender.options import GenderOptions
from tfblm.gender.scores import gender_scores
from tfblm.gender.study import GenderStudy, Probed
from tfblm.gender.task import make_task
from tfblm.io.options import Option, takes
from tfblm.io.records import write_arrays
from tfblm.io.sources import Sources, WordVectorSource, source_name
from tfblm.results.gender import LanguageSummary, Matrix, PairScores, TransferResult


def _by_language(given: Any) -> object:
    if not isinstance(given, Mapping):
        raise InputError(f'give the data by language, as {{"sv": ...}}, not {source_name(given)}')
    return given


def _by_pair(given: Any) -> object:
    links = {tuple(k.split(":") if isinstance(k, str) else k): v for k, v in dict(given).items()}
    for link in (link for link in links if len(link) != 2):
        raise InputError(f"a dictionary takes two languages, as in sv:da=FILE, not {link[0]!r}")
    return links


@dataclass(frozen=True)
class TransferOptions(GenderOptions):
    nouns: Annotated[
        Mapping[str, Sources],
        Option("Treebanks or tables.", None, None, _by_language, dict[str, list[Path]], "--nouns"),
    ]
    vectors: Annotated[
        Mapping[str, WordVectorSource],
        Option("Word vectors.", convert=_by_language, text=dict[str, Path]),
    ]
    dictionaries: Annotated[
        Dictionaries | None,
        Option(
            "Word pairs to align by. Two may meet in a third language, as sv:en and da:en.",
            convert=_by_pair,
            text=dict[str, Path],
            flag="--dictionary",
            metavar="LANG:LANG=FILE",
        ),
    ] = None


@takes(TransferOptions)
def gender_transfer(options: TransferOptions) -> TransferResult:
    """Train on each language's word vectors, and test on every language's.

    Nouns and vectors go by language, and dictionaries by pair, as {("sv", "da"): "sv-da.txt"}.
    Dictionaries may meet in a language that has no nouns or vectors, as MUSE's do in English.
    In Python, tables may be DataFrames, and vectors a mapping or gensim's KeyedVectors.

    Example:
        >>> result = tfblm.gender_transfer({"sv": "ud/sv"}, {"sv": "sv.vec"})
        >>> result.accuracy["sv"]["sv"], result.majority["sv"]
    """
    return TransferStudy(options).run(options)


class TransferStudy(GenderStudy[TransferResult]):
    """Each fold is tested on every language's same fold. A search gives its own `languages`."""

    kind = "gender-transfer"

    def __init__(
        self, options: TransferOptions, languages: dict[str, Language] | None = None
    ) -> None:
        super().__init__(options)
        links = options.dictionaries or {}
        self.languages = languages or load_languages(
            options.nouns, options.vectors, links, options.gender_map
        )
        # Lemmas that differ only in their vowel marks may have one vector.
        self.tasks = {
            name: make_task(one.nouns, self.probe.folds, list(map(bare, one.nouns.lemmas)))
            for name, one in self.languages.items()
        }
        every = self.languages.values()
        self.checksums = {name: sha for one in every for name, sha in one.nouns.checksums.items()}
        self.checksums |= {one.vectors_name: one.checksums[one.vectors_name] for one in every}
        others = {name: sha for one in every for name, sha in one.checksums.items()}
        self.checksums |= {
            k: others[k] for k in map(source_name, links.values()) if k in others
        } | others
        self.settings |= {
            "languages": list(self.languages),
            "links": list(map(":".join, links)),
            "items": [
                (one.checksums[one.vectors_name], self.tasks[n].digest)
                for n, one in self.languages.items()
            ],
            "nouns": {name: one.nouns.files for name, one in self.languages.items()},
            "vectors": {name: one.vectors_name for name, one in self.languages.items()},
            "dictionaries": {":".join(link): source_name(one) for link, one in links.items()},
        }

    def make_systems(self) -> dict[str, Probed]:
        return {
            name: Probed(task, FixedVectors(self.languages[name].vectors), self.folds(task))
            for name, task in self.tasks.items()
        }

    def tests(self, name: str) -> dict[str, Part]:
        return {target: self.systems[target].part() for target in (name, *self.systems)}

    def labels(self, spec: Spec, name: str) -> Mapping[str, object] | None:
        return (
            super().labels(spec, name) if spec.optional else {"source": spec.system, "target": name}
        )

    def summarise(self, predictions: Predictions, folder: Path) -> TransferResult:
        summaries = {}
        for name, one in self.languages.items():
            if one.alignment:
                write_arrays(
                    folder / "weights" / f"{name}.alignment.safetensors", asdict(one.alignment)
                )
            summaries[name] = LanguageSummary(
                **vars(one.nouns.summary()),
                coverage=one.coverage,
                dictionary_pairs=one.dictionary_pairs,
                controls=self.controls(predictions, name),
            )
        pairs = {s: {t: self._pair(predictions, s, t) for t in self.tasks} for s in self.tasks}

        def matrix(score: str) -> Matrix:
            return {s: {t: getattr(row[t], score) for t in row} for s, row in pairs.items()}

        return TransferResult(
            accuracy=matrix("accuracy"),
            balanced_accuracy=matrix("balanced_accuracy"),
            corrected=matrix("corrected"),
            majority={name: pairs[name][name].majority for name in pairs},
            pairs=pairs,
            languages=summaries,
            classes=next(iter(self.tasks.values())).classes,
            validation=self.validation(predictions),
            baselines={
                f"{s}:{t}": self.baselines(predictions, s, t, t) for s in pairs for t in pairs
            },
            run=folder,
        )

    def _pair(self, predictions: Predictions, source: str, target: str) -> PairScores:
        trained, task = self.tasks[source], self.tasks[target]
        frame = predictions.of(source, target)
        # Within a language, the folds already keep a tested noun out of training.
        known = set() if source == target else set(map(bare, trained.lemmas))
        same = np.array([bare(k) in known for k in task.lemmas[frame["item"].to_numpy()]])
        scores = gender_scores(task, frame, trained)
        new = None if same.all() else scores
        if new and same.any():
            new = gender_scores(task, frame[~same], trained)
        versus_own = difference(frame, predictions.of(target, target))
        return PairScores(
            **vars(scores), same_spelling=int(same.sum()), new_spellings=new, versus_own=versus_own
        )
