"""The three gender studies' options and figures in a pipeline."""

from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt

from tfblm.encoders.registry import DEFAULT_ENCODER
from tfblm.errors import InputError
from tfblm.gender.ablation import gender_ablation
from tfblm.gender.corpus import find_corpus
from tfblm.gender.layers import gender_layers
from tfblm.gender.nouns import noun_files
from tfblm.gender.transfer import gender_transfer
from tfblm.gender.variants import variants_for
from tfblm.pipeline.gender_study import GenderStudy
from tfblm.pipeline.inputs import Files, Inputs
from tfblm.pipeline.options import at, require_known

_DEEPEST_LAYER = 99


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
