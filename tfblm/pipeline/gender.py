"""The gender studies in a pipeline. Each is one step, since its folds train together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import NonNegativeInt, PositiveInt

from tfblm.encoders.registry import DEFAULT_ENCODER
from tfblm.errors import InputError
from tfblm.gender.ablation import gender_ablation
from tfblm.gender.corpus import find_corpus
from tfblm.gender.layers import gender_layers
from tfblm.gender.nouns import noun_files
from tfblm.gender.settings import ProbeSettings
from tfblm.gender.transfer import gender_transfer
from tfblm.gender.variants import variants_for
from tfblm.pipeline.artifacts import Step, Store
from tfblm.pipeline.inputs import Files, Inputs, Model
from tfblm.pipeline.options import Hints, at, hints_of, require_known
from tfblm.pipeline.studies import Measured, Study
from tfblm.runs import read_run

_PROBE = hints_of(ProbeSettings)
_SCORES = ("accuracy", "balanced_accuracy", "corrected", "majority", "loss")
_DEEPEST_LAYER = 99


@dataclass(frozen=True)
class Gender(Step):
    """A whole study. In `arguments`, `Files` and `Model` stand for paths and an encoder's name."""

    kind: str
    arguments: dict[str, Any]
    settings: ProbeSettings

    def run(self, store: Store) -> dict[str, Any]:
        study, folder = GENDER[self.kind], store.folder(self)
        study.conduct(**_opened(self.arguments), settings=self.settings, out=folder)
        _opened(self.arguments)  # A file may also have changed during these hours.
        parts = study.parts(read_run(folder)["result"])
        accuracy = {study.weights(name): scores["accuracy"] for name, scores in parts.items()}
        return {"run": ".", "accuracy": {k: v for k, v in accuracy.items() if k}}


class GenderStudy(Study):
    """`own` are the options of the function `conduct`, and the others are `ProbeSettings`."""

    measures = _SCORES
    own: ClassVar[Hints]
    conduct: ClassVar[Callable[..., Any]]

    def __init_subclass__(cls) -> None:
        cls.own = cls.own | {"gender_map": dict[str, str]}
        cls.hints = _PROBE | cls.own

    @staticmethod
    def parts(result: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """The scores of each thing tested."""
        raise NotImplementedError

    @staticmethod
    def weights(tested: str) -> str | None:
        """The weights whose accuracy this is."""
        return tested

    def sources(self, inputs: Inputs) -> dict[str, Any]:
        """The arguments that take the place of inputs' names."""
        raise NotImplementedError

    def check(self) -> None:
        for name, value in self._probe.items():
            with at(f"{self.key}.{name}"):
                ProbeSettings(**{name: value})

    def exportable(self) -> list[str]:
        return list(filter(None, map(self.weights, self.scores_on())))

    def checks(self, inputs: Inputs) -> list[Step]:
        self.sources(inputs)
        return []

    def work(self, inputs: Inputs, store: Store) -> Step:
        sources = self.sources(inputs)
        own = {k: v for k, v in self.options.items() if k in self.own and k not in self.needs()}
        return Gender(self.name, self.kind, own | sources, ProbeSettings(**self._probe))

    def measured(self, result: dict[str, Any]) -> Iterator[Measured]:
        for name, scores in self.parts(result).items():
            for measure in _SCORES:
                yield name, measure, scores[measure], None

    @property
    def _probe(self) -> dict[str, Any]:
        return {k: v for k, v in self.options.items() if k not in self.own}


class Transfer(GenderStudy):
    kind = "gender-transfer"
    own = dict.fromkeys(("nouns", "vectors", "dictionaries"), dict[str, str])
    required = ("nouns", "vectors")

    @staticmethod
    def conduct(vectors: Any, dictionaries: Any, nouns: Any, **options: Any) -> Any:
        links: Any = {tuple(link.split(":")): file for link, (file,) in dictionaries.items()}
        files = {name: file for name, (file,) in vectors.items()}
        return gender_transfer(dict(nouns), files, links, **options)

    @staticmethod
    def parts(result: dict[str, Any]) -> dict[str, dict[str, Any]]:
        return {f"{s}:{t}": pair for s, row in result["pairs"].items() for t, pair in row.items()}

    @staticmethod
    def weights(tested: str) -> str | None:
        source, target = tested.split(":")
        return source if source == target else None

    def check(self) -> None:
        super().check()
        for name in self.options["nouns"].keys() ^ self.options["vectors"].keys():
            raise InputError(f"{self.key}.vectors.{name}: a language needs nouns and vectors")
        for link in self.options.get("dictionaries", {}):
            require_known(f"{self.key}.dictionaries", link, self.scores_on(), "pair")

    def needs(self) -> dict[str, list[str]]:
        return {k: list(self.options.get(k, {}).values()) for k in (*self.required, "dictionaries")}

    def scores_on(self) -> list[str]:
        return [f"{s}:{t}" for s in self.options["nouns"] for t in self.options["nouns"]]

    def sources(self, inputs: Inputs) -> dict[str, Any]:
        def files(option: str, *how: Any) -> dict[str, Files]:
            return {k: inputs.files(v, *how) for k, v in self.options.get(option, {}).items()}

        return {
            # As a list, since the languages' order decides the space that they are aligned in.
            "nouns": list(files("nouns", noun_files, True).items()),
            "vectors": files("vectors", _one_file),
            "dictionaries": files("dictionaries", _one_file),
        }


class Layers(GenderStudy):
    kind = "gender-layers"
    own = dict.fromkeys(("nouns", "encoder", "precision"), str) | {
        "input": Literal["sentence", "lemma"],
        "occurrences": PositiveInt,
        "max_nouns": PositiveInt,
        "layers": list[NonNegativeInt],
    }
    required = ("nouns",)
    conduct = staticmethod(gender_layers)

    @staticmethod
    def parts(result: dict[str, Any]) -> dict[str, dict[str, Any]]:
        return {f"layer-{layer['layer']}": layer for layer in result["layers"]}

    def needs(self) -> dict[str, list[str]]:
        return {"nouns": [self.options["nouns"]]}

    def scores_on(self) -> list[str]:
        return [f"layer-{n}" for n in self.options.get("layers") or range(_DEEPEST_LAYER + 1)]

    def sources(self, inputs: Inputs) -> dict[str, Any]:
        with at(f"{self.key}.encoder"):
            name = self.options.get("encoder", DEFAULT_ENCODER)
            model = inputs.model(name, self.options.get("precision", "float32"))
        return {"paths": inputs.files(self.options["nouns"], noun_files, True), "encoder": model}


class Ablation(GenderStudy):
    kind = "gender-ablation"
    own = (
        dict.fromkeys(("corpus", "nouns", "language"), str)
        | dict.fromkeys(("dimensions", "epochs", "min_count", "workers"), PositiveInt)
        | {"articles": list[str]}
    )
    required = ("corpus", "nouns", "language")
    conduct = staticmethod(gender_ablation)

    @staticmethod
    def parts(result: dict[str, Any]) -> dict[str, dict[str, Any]]:
        return dict(result["variants"])

    def check(self) -> None:
        super().check()
        with at(f"{self.key}.language"):
            self.scores_on()

    def needs(self) -> dict[str, list[str]]:
        return {name: [self.options[name]] for name in ("corpus", "nouns")}

    def scores_on(self) -> list[str]:
        return list(variants_for(self.options["language"], self.options.get("articles")))

    def sources(self, inputs: Inputs) -> dict[str, Any]:
        return {
            "corpus": inputs.files(self.options["corpus"], find_corpus, True),
            "nouns": inputs.files(self.options["nouns"], noun_files, True),
        }


GENDER = {study.kind: study for study in (Transfer, Layers, Ablation)}


def _one_file(path: Path) -> list[Path]:
    if not path.is_file():
        raise InputError("no such file", path)
    return [path]


def _opened(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _opened(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_opened, value))
    if isinstance(value, Files):
        return value.unchanged()
    return value.name if isinstance(value, Model) else value
