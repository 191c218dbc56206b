"""Small problems and a small model, made on the spot."""

import csv
import json
import string
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

NOUNS = [a + b + c for a in "bdfgk" for b in "aeiou" for c in "lmnr"]


def sentence(family, subject, first, verb, prefix=""):
    a, b, c = NOUNS[3 * family : 3 * family + 3]
    return f"{prefix}the {a}{'s' * subject} of the {b}{'s' * first} {c}{'s' * (1 - verb)} ."


def problem_rows(families=10):
    """For each family, two clause types and four orders: three sentences and four candidates."""
    rows = []
    for family in range(families):
        for prefix in ("", "we say that "):
            for s, f in ((0, 0), (0, 1), (1, 0), (1, 1)):
                forms = [(1 - s, 1 - f, 1 - s), (s, 1 - f, s), (1 - s, f, 1 - s)]
                answers = [(s, f, s), (s, f, 1 - s), (s, 1 - f, s), (1 - s, f, 1 - s)]
                rows.append(
                    [sentence(family, *form, prefix) for form in forms + answers]
                    + ["True", "False", "False", "False"]
                    + ["True", "AE", "WN1", "subject-number"]
                )
    return rows


HEADER = [f"Sent_{i}" for i in (1, 2, 3)] + [
    f"Answer_{role}{i}" for role in ("", "value_", "label_") for i in (1, 2, 3, 4)
]


def write_problems(path, rows=None, header=HEADER, encoding="utf-8", **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows([header, *(problem_rows() if rows is None else rows)])
    return path


def write_bert(folder, width=48, depth=2, max_tokens=256, seed=0):
    """A random BERT that spells words out letter by letter. It needs no torch."""
    letters = string.ascii_letters + string.digits + string.punctuation + "àâçèéêëîïôùûœåäö"
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "of", *NOUNS, *letters]
    vocabulary += [f"##{letter}" for letter in letters]
    rng = np.random.default_rng(seed)
    tensors = {
        f"embeddings.{name}_embeddings.weight": rng.normal(size=(rows, width))
        for name, rows in (("word", len(vocabulary)), ("position", max_tokens), ("token_type", 2))
    }
    norms = ["embeddings.LayerNorm"]
    for layer in (f"encoder.layer.{i}" for i in range(depth)):
        norms += [f"{layer}.attention.output.LayerNorm", f"{layer}.output.LayerNorm"]
        for name in (
            *(f"attention.self.{part}" for part in ("query", "key", "value")),
            *("attention.output.dense", "intermediate.dense", "output.dense"),
        ):
            tensors[f"{layer}.{name}.weight"] = rng.normal(size=(width, width)) / width**0.5
            tensors[f"{layer}.{name}.bias"] = rng.normal(size=width) / 10
    for name in norms:
        tensors |= {f"{name}.gamma": np.ones(width), f"{name}.beta": np.zeros(width)}

    folder.mkdir(parents=True, exist_ok=True)
    weights = {f"bert.{name}": value.astype("float32") for name, value in tensors.items()}
    save_file(weights, folder / "model.safetensors")
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n", encoding="utf-8")
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    config = {
        "model_type": "bert",
        "vocab_size": len(vocabulary),
        "hidden_size": width,
        "intermediate_size": width,
        "num_hidden_layers": depth,
        "num_attention_heads": 2,
        "max_position_embeddings": max_tokens,
    }
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def record_of(run):
    """A folder's run.json, as plain data."""
    return json.loads(Path(run, "run.json").read_text(encoding="utf-8"))


HOSTILE = r'=1+1 <script>alert("x")</script> & \input{x} $a^$ 5%'
"""A text that a spreadsheet, a browser, LaTeX and matplotlib would each take for code."""
