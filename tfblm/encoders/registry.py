"""From a name to an encoder."""

from pkgutil import resolve_name
from typing import Any

from tfblm.encoders.checkpoint import Checkpoint
from tfblm.encoders.pooling import POOLINGS
from tfblm.encoders.protocol import Encoder, SentenceEncoder, View, WordEncoder
from tfblm.encoders.torch_transformer import TorchTransformer
from tfblm.encoders.transformer import Transformer
from tfblm.errors import InputError, require_choice

DEFAULT_ENCODER = "bert-base-multilingual-cased"

# Classes in this package. Each says by `accepts(name)` whether a name is one of its models.
_OTHERS = (
    "elmo:ElmoEncoder",
    "hub:HubEncoder",
    "precomputed:Precomputed",
)


def load_encoder(name: str, precision: str = "float32") -> Any:
    """A word encoder, a sentence encoder or both. A name that no other takes is a transformer's."""
    for kind in (resolve_name(f"tfblm.encoders.{path}") for path in _OTHERS):
        if kind.accepts(name):
            require_choice("precision for this encoder", precision, ["float32"])
            return kind(name)
    return (TorchTransformer if Checkpoint(name).beyond_keras else Transformer)(name, precision)


def load_sentence_encoder(name: str, precision: str = "float32") -> SentenceEncoder:
    encoder = load_encoder(name, precision)
    if not hasattr(encoder, "encode"):
        raise InputError(f"{name} encodes words, not sentences")
    return encoder


def load_word_encoder(name: str, precision: str = "float32") -> WordEncoder:
    encoder = load_encoder(name, precision)
    if not hasattr(encoder, "encode_words"):
        raise InputError(f"{name} encodes sentences, not words")
    return encoder


def view_of(encoder: Encoder, layer: int | None, pooling: str) -> View:
    """No `layer` means the last, and a negative one counts from the end.

    An encoder whose `pools_itself` is true offers no choice, and its views' pooling is "own".
    """
    require_choice("pooling", pooling, POOLINGS)
    pooling = "own" if getattr(encoder, "pools_itself", False) else pooling
    layers = range(encoder.depth + 1)
    try:
        return View(layers[-1 if layer is None else layer], pooling)
    except IndexError:
        has = f"layers 0 to {encoder.depth}" if encoder.depth else "only one, layer 0"
        raise InputError(f"no layer {layer}: the encoder has {has}") from None
