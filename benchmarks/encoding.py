"""Sentences a second: tfblm, sentence-transformers and ONNX Runtime, in turns on the same text.

    python benchmarks/encoding.py DATA [--sentences 500]

DATA holds BLM problems. Each system tokenizes, and gives the last layer's CLS vector. The peers
get batches sorted by length. Loading and a first call are left out.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

from tfblm.blm.readers import read_problems
from tfblm.encoders.protocol import View
from tfblm.encoders.registry import DEFAULT_ENCODER, load_encoder


def ours(name, precision):
    encoder = load_encoder(name, precision)

    def encode(sentences):
        vectors = np.empty((len(sentences), encoder.width), "float32")
        for rows, batch in encoder.encode(sentences, [View(encoder.depth, "cls")]):
            vectors[rows] = batch[:, 0]
        return vectors

    return encode


def sentence_transformer(name, precision):
    model = Transformer(name, model_kwargs={"dtype": getattr(torch, precision)})
    return SentenceTransformer(modules=[model, Pooling(model.model.config.hidden_size, "cls")])


class FirstToken(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids, mask):
        return self.model(input_ids=ids, attention_mask=mask).last_hidden_state[:, 0]


def onnx_runtime(module):
    tokenizer, axes = module.tokenizer, {0: "batch", 1: "length"}
    example = tokenizer(["One.", "And a longer one."], padding=True, return_tensors="pt")
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model.onnx"))
        torch.onnx.export(
            FirstToken(module.model).eval(),
            (example["input_ids"], example["attention_mask"]),
            path,
            input_names=["ids", "mask"],
            dynamic_axes={"ids": axes, "mask": axes},
            dynamo=False,
        )
        session = onnxruntime.InferenceSession(path)

    def encode(sentences):
        order = np.argsort([len(ids) for ids in tokenizer(sentences)["input_ids"]])
        parts = []
        for start in range(0, len(order), 32):
            texts = [sentences[i] for i in order[start : start + 32]]
            batch = tokenizer(texts, padding=True, return_tensors="np")
            feed = {"ids": batch["input_ids"], "mask": batch["attention_mask"]}
            parts.append(session.run(None, feed)[0])
        return np.concatenate(parts)[np.argsort(order)]

    return encode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument("--sentences", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--precision", default="float32", choices=["float32", "bfloat16"])
    args = parser.parse_args()

    sentences = list(np.random.default_rng(0).permutation(read_problems(args.data).sentences))
    sentences = [str(sentence) for sentence in sentences[: args.sentences]]
    peer = sentence_transformer(args.encoder, args.precision)
    systems = {"tfblm": ours(args.encoder, args.precision), "sentence-transformers": peer.encode}
    if args.precision == "float32":
        systems["ONNX Runtime"] = onnx_runtime(peer[0])

    rates, vectors = {name: [] for name in systems}, {}
    for encode in systems.values():
        encode(sentences[:32])
    for _ in range(args.rounds):
        for name, encode in systems.items():
            start = time.perf_counter()
            vectors[name] = encode(sentences)
            rates[name].append(len(sentences) / (time.perf_counter() - start))
    for name, rate in rates.items():
        reference = vectors["sentence-transformers"]
        error = np.linalg.norm(vectors[name] - reference) / np.linalg.norm(reference)
        lead = median(rates["tfblm"]) / median(rate)
        print(f"{name:22} {median(rate):6.1f} a second   tfblm {lead:.2f}x   error {error:.0e}")


if __name__ == "__main__":
    main()
