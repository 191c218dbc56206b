"""The last layer's CLS vector, from sentence-transformers and from ONNX Runtime."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

from benchmarks.peers import ENCODER

Encode = Callable[[list[str]], np.ndarray]


def sentence_transformer(precision: str = "float32") -> Any:
    model = Transformer(ENCODER, model_kwargs={"dtype": getattr(torch, precision)})
    return SentenceTransformer(modules=[model, Pooling(model.model.config.hidden_size, "cls")])


def embed(text: str, out: str) -> None:
    np.save(out, sentence_transformer().encode(Path(text).read_text(encoding="utf-8").splitlines()))


class _FirstToken(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Any, mask: Any) -> Any:
        return self.model(input_ids=ids, attention_mask=mask).last_hidden_state[:, 0]


def onnx_runtime(module: Any) -> Encode:
    """Batches of 32, sorted by length."""
    import onnxruntime

    tokenizer, axes = module.tokenizer, {0: "batch", 1: "length"}
    example = tokenizer(["One.", "And a longer one."], padding=True, return_tensors="pt")
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model.onnx"))
        torch.onnx.export(
            _FirstToken(module.model).eval(),
            (example["input_ids"], example["attention_mask"]),
            path,
            input_names=["ids", "mask"],
            dynamic_axes={"ids": axes, "mask": axes},
            dynamo=False,
        )
        session = onnxruntime.InferenceSession(path)

    def encode(sentences: list[str]) -> np.ndarray:
        order = np.argsort([len(ids) for ids in tokenizer(sentences)["input_ids"]])
        parts = []
        for start in range(0, len(order), 32):
            texts = [sentences[i] for i in order[start : start + 32]]
            batch = tokenizer(texts, padding=True, return_tensors="np")
            feed = {"ids": batch["input_ids"], "mask": batch["attention_mask"]}
            parts.append(session.run(None, feed)[0])
        return np.concatenate(parts)[np.argsort(order)]

    return encode
