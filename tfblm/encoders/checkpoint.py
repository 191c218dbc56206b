"""A Hugging Face model's tokenizer and weights."""

import hashlib
import re
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from tfblm.encoders.architecture import Architecture, Config
from tfblm.encoders.model_files import ModelFiles
from tfblm.encoders.tokenizer import Tokenizer
from tfblm.encoders.tokenizer_files import read_tokenizer
from tfblm.errors import InputError
from tfblm.io.files import open_bytes, sha256

BERT_FAMILY = ("bert", "distilbert", "roberta", "xlm-roberta", "camembert", "electra")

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


class Checkpoint:
    """The tokenizer and the weights are downloaded only when they are needed."""

    def __init__(self, name: str) -> None:
        self._files = ModelFiles(name)
        self.name = name
        self._config = Config(self.folder / "config.json")
        self.family, self.unsupported_setting = (
            self._config.family,
            self._config.unsupported_setting,
        )

    def __getstate__(self) -> dict[str, object]:
        return {k: v for k, v in vars(self).items() if k not in ("tokenizer", "_tensors")}

    @property
    def folder(self) -> Path:
        return self._files.folder

    @cached_property
    def architecture(self) -> Architecture:
        return self._config.architecture()

    def fetch_weights(self) -> None:
        """Put the weights in `folder`, in torch's format if there are no safetensors."""
        formats = (_WEIGHT_FILES, _TORCH_FILES)
        if not any(self._files.fetched(files + _INDEX_FILES, files) for files in formats):
            raise self._files.lacks("model.safetensors or pytorch_model.bin")

    @cached_property
    def revision(self) -> str:
        """The hub's commit or, for a folder, a hash of the files that decide the vectors."""
        if not self._files.is_local:
            return self.folder.name
        weights = _WEIGHT_FILES if self._files.matching(_WEIGHT_FILES) else _TORCH_FILES
        files = self._files.matching(["config.json", *_TOKENIZER_FILES, *weights])
        return hashlib.sha256("".join(map(sha256, files)).encode()).hexdigest()

    @cached_property
    def tokenizer(self) -> Tokenizer:
        # Without these files transformers makes a tokenizer that knows no words.
        if not self._files.fetched(_TOKENIZER_FILES, ["tokenizer.json", "vocab.*", "*.model"]):
            raise self._files.lacks("tokenizer files")
        return read_tokenizer(self.folder, self._files.matching(["config.json", *_TOKENIZER_FILES]))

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

        paths = self._files.fetched(_WEIGHT_FILES, _WEIGHT_FILES)
        if not paths:
            raise self._files.lacks("model.safetensors (transformers' save_pretrained writes one)")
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


class Untrained(Checkpoint):
    """The same architecture and tokenizer, with the random weights that BERT starts from."""

    def __init__(self, trained: Checkpoint, seed: int) -> None:
        vars(self).update(vars(trained))
        self.seed = seed
        self.revision = f"{trained.revision.partition(' untrained ')[0]} untrained {seed}"

    def tensor(self, name: str) -> np.ndarray:
        shape = super().tensor(name).shape
        # With one axis, it is a norm's scale, which starts at 1, or a bias, which starts at 0.
        if len(shape) == 1:
            return np.full(shape, name.endswith(".weight"), np.float32)
        rng = np.random.default_rng([self.seed, *name.encode()])
        return 0.02 * rng.standard_normal(shape, np.float32)
