"""What an export says of itself: enough for a client to make the vectors that it takes."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from tfblm.encoders.hub_model import HubModel
from tfblm.encoders.precomputed import Precomputed
from tfblm.encoders.protocol import View
from tfblm.encoders.registry import load_encoder, view_of
from tfblm.errors import InputError

FORMAT = 1
MANIFEST = "assets.extra/tfblm.json"

VECTORS, SENTENCES, WORDS, ABOUT = "serving_default", "sentences", "words", "about"
"""The signatures' names."""


@dataclass(frozen=True)
class Source:
    """The encoder that a probe was trained on. A vector is the `views`' vectors, joined."""

    name: str
    precision: str
    identity: str
    views: tuple[View, ...]

    def load(self, name: str | None = None) -> Any:
        """`name` finds the same weights elsewhere. Other weights would give nonsense, silently."""
        if not name and HubModel.accepts(self.name):
            # A manifest may come from a server, which must not choose what this machine runs.
            raise InputError(f"a TF Hub model is a program; to run it, add --encoder {self.name}")
        encoder = load_encoder(name or self.name, self.precision)
        if name and Precomputed.accepts(name) and Precomputed.accepts(self.name):
            # New sentences come in a new file, and only its maker knows which model filled it.
            for view in self.views:
                view_of(encoder, view.layer, "cls")  # This checks the layer.
        elif encoder.identity != self.identity:
            raise InputError(
                f"the probe was trained on {self.identity}, but {name or self.name} is "
                f"{encoder.identity}; give that model's folder or NAME@REVISION with --encoder"
            )
        return encoder


@dataclass(frozen=True)
class Manifest:
    """`sentences` is a BLM context's length. `classes` orders a gender probe's probabilities."""

    study: Literal["blm", "gender"]
    weights: str
    width: int
    signatures: tuple[str, ...]
    encoder: Source | None = None
    sentences: int = 0
    classes: tuple[str, ...] = ()
    format: int = FORMAT


def parse_manifest(content: Any, place: object) -> Manifest:
    if isinstance(content, dict) and content.get("format", FORMAT) != FORMAT:
        raise InputError(f"{place}: export format {content['format']} needs a newer tfblm")
    try:
        return TypeAdapter(Manifest).validate_python(content)
    except ValidationError:
        raise InputError(f"{place}: not the manifest of an export by tfblm") from None
