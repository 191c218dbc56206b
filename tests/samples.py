"""Small problems and a small model, made on the spot."""

import csv
import json
import string
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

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


def write_model(folder, family, width=32, depth=2, seed=0, max_tokens=256, **config):
    """A random language model with its head: bert, gpt2, llama, gpt_neox or modernbert.

    It needs no torch. Each of `NOUNS` is one token, and other words are spelled out.
    """
    rng = np.random.default_rng(seed)
    if family == "bert":
        tensors = load_file(
            write_bert(folder, width, depth, max_tokens, seed) / "model.safetensors"
        )
        tensors["bert.embeddings.word_embeddings.weight"] /= width**0.5
        settings = json.loads((folder / "config.json").read_text())
        shapes = {"cls.predictions.bias": (settings["vocab_size"],)}
        shapes |= _biased({"cls.predictions.transform.dense": (width, width)})
        shapes |= _biased({"cls.predictions.transform.LayerNorm": (width,)})
    else:
        words = _write_byte_tokenizer(folder, masked=family == "modernbert")
        tensors, shapes = {}, _shapes(family, width, depth, words, max_tokens)
        settings = {
            "model_type": family,
            "vocab_size": words,
            "n_embd" if family == "gpt2" else "hidden_size": width,
            "n_layer" if family == "gpt2" else "num_hidden_layers": depth,
            "n_head" if family == "gpt2" else "num_attention_heads": 4,
            "n_inner" if family == "gpt2" else "intermediate_size": width,
            "n_positions" if family == "gpt2" else "max_position_embeddings": max_tokens,
            **dict.fromkeys(["bos_token_id", "eos_token_id", "pad_token_id"], 0),
            **{
                "llama": {"num_key_value_heads": 2},
                "modernbert": {"local_attention": 6, "cls_token_id": 1, "sep_token_id": 2},
            }.get(family, {}),
        }
    for name, shape in shapes.items():
        noise = rng.normal(size=shape) / (width**0.5 if len(shape) == 2 else 10)
        tensors[name] = (noise + (len(shape) == 1 and name.endswith("weight"))).astype("float32")
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(settings | config))
    return folder


def _biased(shapes, outputs=0):
    biases = {f"{name}.bias": (shape[outputs],) for name, shape in shapes.items()}
    return _unbiased(shapes) | biases


def _unbiased(shapes):
    return {f"{name}.weight": shape for name, shape in shapes.items()}


def _shapes(family, width, depth, words, max_tokens):
    norm, square, table = (width,), (width, width), (words, width)
    if family == "gpt2":
        rest = _unbiased({"wte": table, "wpe": (max_tokens, width)}) | _biased({"ln_f": norm})
        layer = dict.fromkeys(["attn.c_proj", "mlp.c_fc", "mlp.c_proj"], square)
        layer |= {"attn.c_attn": (width, 3 * width), "ln_1": norm, "ln_2": norm}
        prefix, layer = "h", _biased(layer, outputs=-1)
    elif family == "gpt_neox":
        rest = _unbiased({"gpt_neox.embed_in": table, "embed_out": table})
        rest |= _biased({"gpt_neox.final_layer_norm": norm})
        layer = dict.fromkeys(["attention.dense", "mlp.dense_h_to_4h", "mlp.dense_4h_to_h"], square)
        layer |= dict.fromkeys(["input_layernorm", "post_attention_layernorm"], norm)
        layer["attention.query_key_value"] = (3 * width, width)
        prefix, layer = "gpt_neox.layers", _biased(layer)
    elif family == "llama":
        rest = _unbiased({"model.embed_tokens": table, "model.norm": norm, "lm_head": table})
        layer = {f"mlp.{name}_proj": square for name in ("gate", "up", "down")}
        layer |= {f"self_attn.{name}_proj": square for name in "qo"}
        layer |= {f"self_attn.{name}_proj": (width // 2, width) for name in "kv"}
        layer |= dict.fromkeys(["input_layernorm", "post_attention_layernorm"], norm)
        prefix, layer = "model.layers", _unbiased(layer)
    else:
        rest = dict.fromkeys(["model.embeddings.norm", "model.final_norm", "head.norm"], norm)
        rest = _unbiased(rest | {"model.embeddings.tok_embeddings": table, "head.dense": square})
        rest["decoder.bias"] = (words,)
        layer = {"attn.Wqkv": (3 * width, width), "attn.Wo": square, "attn_norm": norm}
        layer |= {"mlp.Wi": (2 * width, width), "mlp.Wo": square, "mlp_norm": norm}
        prefix, layer = "model.layers", _unbiased(layer)
    shapes = {f"{prefix}.{n}.{name}": shape for n in range(depth) for name, shape in layer.items()}
    shapes.pop("model.layers.0.attn_norm.weight", None)
    return shapes | rest


def _write_byte_tokenizer(folder, masked):
    """A byte-level BPE, as GPT-2 has. Gives the size of its vocabulary."""
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    special = {"bos_token": "<s>", "eos_token": "<s>"}
    if masked:
        special = {"pad_token": "[PAD]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
        special["mask_token"] = "[MASK]"
    words = [f"Ġ{word}" for word in ("the", "of", *NOUNS)]
    merges = sorted({(word[:n], word[n]) for word in words for n in range(1, len(word))})
    tokens = [*dict.fromkeys(special.values()), *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokens += [a + b for a, b in merges]
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens(list(special.values()))
    if masked:
        tokenizer.post_processor = processors.TemplateProcessing(
            "[CLS] $A [SEP]", special_tokens=[("[CLS]", 1), ("[SEP]", 2)]
        )
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = special | {"tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return len(tokens)


def record_of(run):
    """A folder's run.json, as plain data."""
    return json.loads(Path(run, "run.json").read_text(encoding="utf-8"))


HOSTILE = r'=1+1 <script>alert("x")</script> & \input{x} $a^$ 5%'
"""A text that a spreadsheet, a browser, LaTeX and matplotlib would each take for code."""
