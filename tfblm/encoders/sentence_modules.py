"""What a sentence-transformers model does after its transformer, as its modules.json lists it."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from math import erf
from pathlib import Path
from typing import Any

import numpy as np

from tfblm.encoders.model_files import ModelFiles
from tfblm.encoders.weight_files import find_weights, open_weights, untrained_weight
from tfblm.errors import InputError
from tfblm.io.files import read_json, sha256

Step = Callable[[np.ndarray], np.ndarray]

_POOLINGS: dict[str, Step] = {
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "mean": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(axis=0) / len(tokens) ** 0.5,
    "weightedmean": lambda tokens: np.average(tokens, 0, np.arange(1, len(tokens) + 1)),
    "lasttoken": lambda tokens: tokens[-1],
}
# In older files each has a flag, and they are joined in this order.
_FLAGS = (
    "cls_token",
    "max_tokens",
    "mean_tokens",
    "mean_sqrt_len_tokens",
    "weightedmean_tokens",
    "lasttoken",
)
_ACTIVATIONS: dict[str, Step] = {
    "Identity": lambda x: x,
    "Tanh": np.tanh,
    "ReLU": lambda x: np.maximum(x, 0),
    "Sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "GELU": lambda x: x * (1 + np.vectorize(erf)(x * 0.5**0.5)) / 2,
}
_AFTER_POOLING = ("Dense", "Normalize", "LayerNorm", "Dropout")
_ADVICE = "ask for a --pooling to read its transformer alone, or bring its vectors as an .npz file"


def list_modules(model: ModelFiles) -> list[tuple[str, ModelFiles]]:
    """Each module's class and files. A model that isn't sentence-transformers' has none."""
    for path in model.fetched(["modules.json"], ["modules.json"]):
        with _well_formed(path):
            return [
                (_short(m["type"], "sentence_transformers."), model.below(m["path"]))
                for m in read_json(path)
            ]
    return []


def transformer_files(model: ModelFiles) -> ModelFiles:
    """Where the transformer is: at the root or, in older sentence-transformers models, below."""
    for path in model.matching(["config.json"]) or model.fetched(["config.json"], ["config.json"]):
        if not isinstance(config := read_json(path), dict) or "model_type" in config:
            return model
    if not (modules := list_modules(model)):
        return model
    kind, files = modules[0]
    if not files.fetched(["config.json"], ["config.json"]):
        raise InputError(
            f"the model {model.name} starts with {kind}, which is no transformer; "
            "bring its vectors as an .npz file"
        )
    return files


class Modules:
    """A model's steps around its transformer. One that isn't implemented here is refused.

    Attributes:
        width: Of the sentence's vector.
        max_tokens: The longest input that the model was made for, if it says.
        revision: A hash of the files that decide these steps.
    """

    def __init__(self, model: ModelFiles, transformer: Path, token_width: int) -> None:
        self._name, self._read = model.name, model.matching(["modules.json"])
        (first, files), *rest = list_modules(model)
        self._require(
            "first module",
            first if files.folder == transformer else files.folder.name,
            ["Transformer", "BERT"],
        )
        self._require("second module", rest[0][0] if rest else None, ["Pooling"])
        with _well_formed(model.folder):
            whole = self._config(model, "config_sentence_transformers.json")
            self._read_input(whole, self._config(files, "sentence_*_config.json"))
            self._read_pooling(self._config(rest[0][1]))
            self.width = token_width * len(self._poolings)
            self._later = [self._read_later(kind, files) for kind, files in rest[1:]]
            self.width = min(self.width, int(whole.get("truncate_dim") or self.width))
        self.revision = hashlib.sha256("".join(map(sha256, self._read)).encode()).hexdigest()[:16]

    def prepare(self, sentence: str) -> str:
        """What the tokenizer is given."""
        text = self._prompt + sentence
        return "".join(map(str.lower, text)) if self._lowers else text

    def pool(self, tokens: np.ndarray) -> np.ndarray:
        """One sentence's (tokens, width) to a vector."""
        return np.concatenate([_POOLINGS[name](tokens) for name in self._poolings])

    def load(self, seed: int | None) -> list[Step]:
        """The steps after the pooling, on (sentences, width). A `seed` makes them untrained."""
        steps = [_step(*module, seed) for module in self._later]
        return [*steps, lambda x: x[:, : self.width]]

    def _read_input(self, whole: dict[str, Any], own: dict[str, Any]) -> None:
        self._require("model_type", whole.get("model_type"), [None, "SentenceTransformer"])
        self._require("task", own.get("transformer_task"), [None, "feature-extraction"])
        text = own.get("modality_config", {"text": {}})
        self._require("input", list(text), [["text"]])
        self._require("output", text["text"].get("method_output_name"), [None, "last_hidden_state"])
        for key in own:
            if key.endswith(("_args", "_kwargs")):
                self._require(key, own[key] or None, [None])
        name = whole.get("default_prompt_name")
        self._prompt: str = "" + (whole["prompts"][name] or "") if name else ""
        self._lowers = bool(own.get("do_lower_case"))
        self.max_tokens = int(own.get("max_seq_length") or 0)

    def _read_pooling(self, config: dict[str, Any]) -> None:
        if not config:
            raise InputError(f"the model {self._name} has no config.json for its pooling")
        flags = zip(_POOLINGS, _FLAGS, strict=True)
        flagged = [name for name, flag in flags if config.get(f"pooling_mode_{flag}")]
        named = config.get("pooling_mode") or flagged or "mean"
        self._poolings = [named] if isinstance(named, str) else named
        for name in self._poolings:
            self._require("pooling", name, _POOLINGS)
        if self._prompt:
            self._require("include_prompt", config.get("include_prompt", True), [True])

    def _read_later(self, kind: str, files: ModelFiles) -> "_Module":
        self._require("module", kind, _AFTER_POOLING)
        config = self._config(files)
        for key in ("module_input_name", "module_output_name"):
            self._require(key, config.get(key), [None, "sentence_embedding"])
        shapes: dict[str, tuple[int, ...]] = {}
        activation = _short(config.get("activation_function", "torch.nn.Tanh"), "torch.")
        if kind == "Dense":
            self._require("activation", activation, _ACTIVATIONS)
            self._require("use_residual", config.get("use_residual", False), [False])
            shapes = {"linear.weight": (int(config["out_features"]), self.width)}
            self.width = shapes["linear.weight"][0]
            shapes |= {"linear.bias": (self.width,)} if config.get("bias", True) else {}
        elif kind == "LayerNorm":
            shapes = dict.fromkeys(("norm.weight", "norm.bias"), (self.width,))
        self._read += find_weights(files) if shapes else []
        return kind, files, shapes, activation

    def _config(self, files: ModelFiles, pattern: str = "config.json") -> dict[str, Any]:
        paths = files.fetched([pattern], [pattern])[:1]
        self._read += paths
        return dict(read_json(paths[0])) if paths else {}

    def _require(self, what: str, value: object, known: Collection[object]) -> None:
        if value not in known:
            raise InputError(
                f"{self._name} is a sentence-transformers model whose {what} is "
                f"{json.dumps(value)}, which tfblm doesn't implement; {_ADVICE}"
            )


_Module = tuple[str, ModelFiles, dict[str, tuple[int, ...]], str]
"""Its class, its files, its weights' shapes and its activation."""


def _step(
    kind: str,
    files: ModelFiles,
    shapes: dict[str, tuple[int, ...]],
    activation: str,
    seed: int | None,
) -> Step:
    stored = open_weights(files) if shapes else {}
    for name, shape in shapes.items():
        if name not in stored or stored[name]().shape != shape:
            raise InputError(f"has no weight {name} of the shape {shape}", files.folder)
    weights = [
        np.array(stored[name]())
        if seed is None
        else untrained_weight(f"{files.folder.name}.{name}", shape, seed)
        for name, shape in shapes.items()
    ]
    if kind == "Dense":
        kernel, *bias = weights
        return lambda x: _ACTIVATIONS[activation](x @ kernel.T + sum(bias))
    if kind == "LayerNorm":
        scale, offset = weights
        return lambda x: (
            (x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + 1e-5) * scale + offset
        )
    if kind == "Normalize":
        return lambda x: x / np.linalg.norm(x, axis=1, keepdims=True).clip(1e-12)
    return _ACTIVATIONS["Identity"]


def _short(name: str, package: str) -> str:
    """A class's own name, if it is from this package. One of the same name elsewhere is another."""
    return name.rpartition(".")[2] if name.startswith(package) else name


@contextmanager
def _well_formed(place: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"not as sentence-transformers writes it: {error!r}", place) from None
