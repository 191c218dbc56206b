"""Which network a Hugging Face config.json describes."""

import json
from dataclasses import dataclass
from pathlib import Path

from tfblm.errors import InputError
from tfblm.io.files import read_json

FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta", "camembert", "electra")
ACTIVATIONS = ("gelu", "gelu_new", "gelu_pytorch_tanh", "relu")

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


class Config:
    def __init__(self, path: Path) -> None:
        config = read_json(path)
        if not isinstance(config, dict) or not isinstance(config.get("model_type"), str):
            raise InputError("not a model's configuration: it has no model_type", path)
        self.family: str = config["model_type"]
        self._path = path
        self._values = {_DISTILBERT_KEYS.get(k) or k: value for k, value in config.items()}

    @property
    def unsupported_setting(self) -> str | None:
        """Why the Keras network can't run this model, if it can't."""
        supported = {
            "model_type": FAMILIES,
            "hidden_act": ACTIVATIONS,
            "position_embedding_type": ["absolute"],
            "is_decoder": [False],
        }
        for key, known in supported.items():
            if (value := self._values.get(key)) and value not in known:
                return f"{key} is {json.dumps(value)}"
        return None

    def architecture(self) -> Architecture:
        if self.unsupported_setting:
            raise InputError(
                f"{self.unsupported_setting}; this needs a BERT-family model", self._path
            )
        values = self._values
        like_roberta = self.family in ("roberta", "xlm-roberta", "camembert")
        first_position = values.get("pad_token_id", 1) + 1 if like_roberta else 0
        try:
            return Architecture(
                family=self.family,
                width=values["hidden_size"],
                depth=values["num_hidden_layers"],
                heads=values["num_attention_heads"],
                activation=values.get("hidden_act", "gelu"),
                epsilon=values.get("layer_norm_eps", 1e-12),
                max_tokens=values["max_position_embeddings"] - first_position,
                first_position=first_position,
            )
        except KeyError as error:
            raise InputError(f"{error.args[0]} is missing", self._path) from None
