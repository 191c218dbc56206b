"""Baselines for features that no other tool has: part of their job, done plainly."""

import subprocess
from pathlib import Path
from typing import Any

from benchmarks.processes import tfblm


def read(path: str) -> Any:
    import pandas as pd

    return pd.read_csv(path)


def commands(lines: list[str]) -> None:
    for line in lines:
        subprocess.run(tfblm(line), check=True)


def plot(predictions: str) -> None:
    read(predictions)["kind"].value_counts().plot.barh().figure.savefig("plot.png")


def export(weights: str) -> None:
    import keras

    import tfblm.probes.rule  # noqa: F401  (It registers the layers.)

    keras.saving.load_model(weights).export("new")


def fetch(catalogue: str) -> None:
    import shutil
    import tomllib
    from urllib.request import urlretrieve

    url = tomllib.loads(Path(catalogue).read_text(encoding="utf-8"))["problems"]["files"][0]["url"]
    shutil.unpack_archive(urlretrieve(url, "new.tar.gz")[0], "new")


def score(sentences: list[str]) -> None:
    """GPT-2's log probability of each token, by transformers, in batches sorted by length."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("gpt2", pad_token="<|endoftext|>")
    model, ordered = AutoModelForCausalLM.from_pretrained("gpt2"), sorted(sentences, key=len)
    for start in range(0, len(ordered), 32):
        texts = [tokenizer.bos_token + text for text in ordered[start : start + 32]]
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        with torch.inference_mode():
            logits = model(**batch).logits[:, :-1]
        print(logits.log_softmax(-1).gather(-1, batch["input_ids"][:, 1:, None]).sum())
