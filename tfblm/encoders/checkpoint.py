"""A Hugging Face model's files: where they are, and which architecture they describe."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from tfblm.errors import InputError
from tfblm.files import open_bytes, read_json, sha256
from tfblm.progress import LateBar

FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta", "camembert", "electra")
ACTIVATIONS = ("gelu", "gelu_new", "gelu_pytorch_tanh", "relu")

_TOKENIZER_FILES = ["*token*.json", "vocab.*", "merges.txt", "*.model"]
_WEIGHT_FILES = ["model.safetensors", "model-*-of-*.safetensors"]
_TORCH_FILES = ["pytorch_model*.bin"]
_INDEX_FILES = ["*.index.json"]

# Weights go by BERT's names, less the family's prefix.
_RENAMES = {
    r"^(bert|distilbert|roberta|electra)\.": "",
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
    r"^transformer\.": "encoder.",
    r"q_lin": "self.query",
    r"k_lin": "self.key",
    r"v_lin": "self.value",
    r"out_lin": "output.dense",
    r"sa_layer_norm": "attention.output.LayerNorm",
    r"ffn\.lin1": "intermediate.dense",
    r"ffn\.lin2": "output.dense",
    r"output_layer_norm": "output.LayerNorm",
}
_DISTILBERT_KEYS = {
    "dim": "hidden_size",
    "n_layers": "num_hidden_layers",
    "n_heads": "num_attention_heads",
    "activation": "hidden_act",
}


@dataclass(frozen=True)
class Architecture:
    """RoBERTa's family leaves its position vectors before `first_position` unused."""

    family: str
    width: int
    depth: int
    heads: int
    activation: str
    epsilon: float
    max_tokens: int
    first_position: int


class Checkpoint:
    """A folder, or a model on the hub as `name` or `name@revision`.

    A model that is already downloaded is used as it is, with no network call. Its tokenizer and
    weights are downloaded only when they are needed.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._is_local = Path(name).expanduser().is_dir()
        self.folder = Path(name).expanduser() if self._is_local else _snapshot(name)
        self._path = self.folder / "config.json"
        config = read_json(self._path)
        if not isinstance(config, dict) or not isinstance(config.get("model_type"), str):
            raise InputError("not a model's configuration: it has no model_type", self._path)
        self.family: str = config["model_type"]
        self._config = {_DISTILBERT_KEYS.get(k) or k: value for k, value in config.items()}

    @property
    def beyond_keras(self) -> str | None:
        """Why the Keras network can't run this model, if it can't."""
        supported = {
            "model_type": FAMILIES,
            "hidden_act": ACTIVATIONS,
            "position_embedding_type": ["absolute"],
            "is_decoder": [False],
        }
        for key, known in supported.items():
            if (value := self._config.get(key)) and value not in known:
                return f"{key} is {json.dumps(value)}"
        return None

    @cached_property
    def architecture(self) -> Architecture:
        if self.beyond_keras:
            raise InputError(f"{self.beyond_keras}; this needs a BERT-family model", self._path)
        return _architecture(self._config, self._path)

    def fetch_weights(self) -> None:
        """Put the weights in `folder`, in torch's format if there are no safetensors."""
        if not any(self._files(f + _INDEX_FILES, f) for f in (_WEIGHT_FILES, _TORCH_FILES)):
            raise InputError(f"the model {self.name} has no model.safetensors or pytorch_model.bin")

    @cached_property
    def revision(self) -> str:
        """The hub's commit or, for a folder, a hash of the files that decide the vectors."""
        if not self._is_local:
            return self.folder.name
        weights = _WEIGHT_FILES if self._matching(_WEIGHT_FILES) else _TORCH_FILES
        files = self._matching(["config.json", *_TOKENIZER_FILES, *weights])
        return hashlib.sha256("".join(map(sha256, files)).encode()).hexdigest()

    @cached_property
    def tokenizer(self) -> Any:
        # Without these files transformers makes a tokenizer that knows no words.
        if not self._files(_TOKENIZER_FILES, ["tokenizer.json", "vocab.*", "*.model"]):
            raise InputError(f"the model {self.name} has no tokenizer files")
        from transformers import AutoTokenizer

        try:
            return AutoTokenizer.from_pretrained(self.folder, trust_remote_code=False)
        except (OSError, ValueError, ImportError) as error:
            raise InputError(f"the tokenizer can't be loaded: {error}", self.folder) from None

    def tensor(self, name: str) -> np.ndarray:
        """One weight in float32, by BERT's name for it, such as "embeddings.LayerNorm.bias"."""
        if name not in self:
            raise InputError(f"the model {self.name} has no weight {name}")
        # Opened each time, since every page read through an open file stays in memory.
        path, key = self._tensors[name]
        with safe_open(path, "numpy") as file:
            return np.asarray(file.get_tensor(key), np.float32)

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    @cached_property
    def _tensors(self) -> dict[str, tuple[Path, str]]:
        import ml_dtypes  # noqa: F401  (It teaches NumPy bfloat16.)

        paths = self._files(_WEIGHT_FILES, _WEIGHT_FILES)
        if not paths:
            raise InputError(
                f"the model {self.name} has no model.safetensors; "
                "transformers' save_pretrained converts older formats"
            )
        tensors = {}
        for path in paths:
            try:
                with open_bytes(path):
                    file = safe_open(path, "numpy")
            except SafetensorError as error:
                raise InputError(f"damaged: {error}", path) from None
            for key in file.keys():  # noqa: SIM118
                name = key
                for pattern, replacement in _RENAMES.items():
                    name = re.sub(pattern, replacement, name)
                tensors[name] = path, key
        return tensors

    def _matching(self, patterns: list[str]) -> list[Path]:
        return sorted({file for pattern in patterns for file in self.folder.glob(pattern)})

    def _files(self, patterns: list[str], essential: list[str]) -> list[Path]:
        """The essential files, after downloading whatever matches `patterns`."""
        if not self._is_local:
            from huggingface_hub import snapshot_download

            # Given a commit, this asks the hub only for what its own cache lacks.
            repository = self.name.partition("@")[0]
            try:
                snapshot_download(
                    repository,
                    revision=self.folder.name,
                    allow_patterns=patterns,
                    tqdm_class=LateBar,
                )
            except OSError as error:
                raise _unavailable(self.name, error) from None
        return self._matching(essential)


def _snapshot(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, _, revision = name.partition("@")
    try:
        config = try_to_load_from_cache(repository, "config.json", revision=revision or None)
        if not isinstance(config, str):
            config = hf_hub_download(repository, "config.json", revision=revision or None)
    except (OSError, ValueError) as error:
        raise _unavailable(name, error) from None
    return Path(config).parent


def _unavailable(name: str, error: Exception) -> InputError:
    reason = str(error.__cause__ or error).strip().partition("\n")[0]
    return InputError(
        f"unknown model {name!r}: no such folder, and the hub didn't give it ({reason})"
    )


def _architecture(config: dict[str, Any], path: Path) -> Architecture:
    family = config["model_type"]
    like_roberta = family in ("roberta", "xlm-roberta", "camembert")
    first_position = config.get("pad_token_id", 1) + 1 if like_roberta else 0
    try:
        return Architecture(
            family=family,
            width=config["hidden_size"],
            depth=config["num_hidden_layers"],
            heads=config["num_attention_heads"],
            activation=config.get("hidden_act", "gelu"),
            epsilon=config.get("layer_norm_eps", 1e-12),
            max_tokens=config["max_position_embeddings"] - first_position,
            first_position=first_position,
        )
    except KeyError as error:
        raise InputError(f"{error.args[0]} is missing", path) from None


class Untrained(Checkpoint):
    """The same architecture and tokenizer, with the random weights that BERT starts from."""

    def __init__(self, name: str, seed: int) -> None:
        super().__init__(name)
        self.seed = seed
        self.revision = f"{self.revision} untrained {seed}"

    def tensor(self, name: str) -> np.ndarray:
        shape = super().tensor(name).shape
        if len(shape) == 1:
            return np.full(shape, name.endswith("LayerNorm.weight"), np.float32)
        rng = np.random.default_rng([self.seed, *name.encode()])
        return 0.02 * rng.standard_normal(shape, np.float32)
