"""The commonest tokenizers, built as transformers builds them, without the seconds to import it.

transformers takes only the vocabulary from such a tokenizer.json, and the rest from its class and
tokenizer_config.json. So does this. A setting that isn't listed here leaves the work to it.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import tokenizers
from tokenizers import AddedToken, models, normalizers, pre_tokenizers, processors

from tfblm.encoders.tokenizer import FastTokenizer, Settings
from tfblm.io.files import read_json

Json = dict[str, Any]

_NO_LIMIT = int(1e30)
_HARMLESS = {
    *("do_lower_case", "tokenize_chinese_chars", "strip_accents", "add_prefix_space"),
    *("model_max_length", "tokenizer_class", "added_tokens_decoder", "errors", "never_split"),
    *("name_or_path", "special_tokens_map_file", "do_basic_tokenize", "backend", "is_local"),
    *("clean_up_tokenization_spaces", "local_files_only"),
}


def _word_pieces(folder: Path, stored: Json, options: Json) -> tokenizers.Tokenizer:
    lines = str(folder / "vocab.txt")
    vocabulary = stored["model"]["vocab"] if stored else models.WordPiece.read_file(lines)
    backend = tokenizers.Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    backend.normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=options.get("tokenize_chinese_chars", True),
        strip_accents=options.get("strip_accents"),
        lowercase=options.get("do_lower_case", True),
    )
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    around = [(token, vocabulary[token]) for token in ("[CLS]", "[SEP]")]
    backend.post_processor = processors.TemplateProcessing("[CLS] $A [SEP]", None, around)
    return backend


def _byte_pairs(folder: Path, stored: Json, options: Json) -> tokenizers.Tokenizer:
    model = stored["model"]
    merges: list[Any] = [tuple(m.split(" ") if isinstance(m, str) else m) for m in model["merges"]]
    backend = tokenizers.Tokenizer(models.BPE(model["vocab"], merges))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(options.get("add_prefix_space", False))
    # This class keeps the file's post-processor, which an empty vocabulary is enough to read.
    bare: Json = stored | {"model": model | {"vocab": {}, "merges": []}, "added_tokens": []}
    backend.post_processor = tokenizers.Tokenizer.from_str(json.dumps(bare)).post_processor
    return backend


class _Kind(NamedTuple):
    classes: tuple[str, ...]
    special: dict[str, str]
    build: Callable[[Path, Json, Json], tokenizers.Tokenizer]


_BERT = _Kind(
    ("BertTokenizer", "DistilBertTokenizer"),
    {role: f"[{role.upper()}]" for role in ("unk", "sep", "pad", "cls", "mask")},
    _word_pieces,
)
_GPT2 = _Kind(
    ("GPT2Tokenizer",), dict.fromkeys(("bos", "eos", "unk"), "<|endoftext|>"), _byte_pairs
)
_KINDS = {"bert": _BERT, "distilbert": _BERT, "electra": _BERT, "gpt2": _GPT2}


def _read(path: Path) -> Json:
    return dict(read_json(path)) if path.exists() else {}


def plain_tokenizer(folder: Path) -> FastTokenizer | None:
    """BERT's or GPT-2's tokenizer, if the model has one with the usual special tokens."""
    names = ("config", "tokenizer_config", "special_tokens_map", "tokenizer")
    config, options, named, stored = (_read(folder / f"{name}.json") for name in names)
    kind = _KINDS.get(config["model_type"])
    is_empty = not stored and (folder / "tokenizer.json").exists()
    if not kind or is_empty or (folder / "added_tokens.json").exists():
        return None
    declared = options.get("tokenizer_class") or config.get("tokenizer_class")
    usual = {f"{role}_token": token for role, token in kind.special.items()}
    others = {key: value for key, value in options.items() if key not in _HARMLESS}
    if (declared and declared.removesuffix("Fast") not in kind.classes) or any(
        usual.get(key) != value for key, value in [*others.items(), *named.items()]
    ):
        return None

    backend = kind.build(folder, stored, options)
    in_file = {token.pop("id"): token for token in stored["added_tokens"]} if stored else {}
    added = [AddedToken(**t) for t in options.get("added_tokens_decoder", in_file).values()]
    if not all(token.special and token.content in usual.values() for token in added):
        return None
    tokens = {token: AddedToken(token, special=True) for token in usual.values()}
    if None in map(backend.token_to_id, tokens):
        return None
    backend.add_tokens(list((tokens | {token.content: token for token in added}).values()))
    limit = options.get("model_max_length") or _NO_LIMIT
    return FastTokenizer(backend, Settings(kind.special, int(limit)))
