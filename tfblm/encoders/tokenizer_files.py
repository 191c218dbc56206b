"""Reading a model's tokenizer. Importing transformers takes seconds, so what it builds is kept."""

import gzip
import hashlib
import json
import os
import zlib
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import tokenizers

from tfblm.backend import collector_paused
from tfblm.encoders.plain_tokenizers import plain_tokenizer
from tfblm.encoders.tokenizer import FastTokenizer, Settings, SlowTokenizer, Tokenizer
from tfblm.errors import InputError, first_line
from tfblm.io.files import cache_folder, sha256
from tfblm.io.writing import atomic

FORMAT = 1

_ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")


def read_tokenizer(folder: Path, files: list[Path]) -> Tokenizer:
    """The tokenizer of the model in `folder`. `files` are all that decide it."""
    # Whatever is wrong with the files, transformers will say it.
    with suppress(Exception):
        if plain := plain_tokenizer(folder):
            return plain
    parts = [version("transformers"), *(f"{file.name} {sha256(file)}" for file in files)]
    key = hashlib.sha256(" ".join(parts).encode()).hexdigest()[:32]
    kept = cache_folder() / f"tokenizers-v{FORMAT}" / f"{key}.json.gz"
    with suppress(OSError, EOFError, ValueError, zlib.error):
        settings, backend = gzip.decompress(kept.read_bytes()).decode().split("\n", 1)
        return FastTokenizer(
            tokenizers.Tokenizer.from_str(backend), Settings(**json.loads(settings))
        )
    try:
        return _build(folder, kept)
    except Exception as error:  # The tokenizers library raises no narrower kind.
        raise InputError(f"the tokenizer can't be loaded: {first_line(error)}", folder) from None


def _build(folder: Path, kept: Path) -> Tokenizer:
    # Without PyTorch, it would announce that models won't be available.
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    with collector_paused():
        from transformers import AutoTokenizer, TokenizersBackend

    built = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    named = built.special_tokens_map
    special = {role: str(named[f"{role}_token"]) for role in _ROLES if f"{role}_token" in named}
    settings = Settings(special, int(built.model_max_length))
    if not isinstance(built, TokenizersBackend):
        return SlowTokenizer(built, settings)
    tokenizer = FastTokenizer(built.backend_tokenizer, settings)
    # Neither this setting nor a step that is written in Python can be serialised.
    if not built.split_special_tokens:
        with suppress(Exception), atomic(kept) as draft:
            text = f"{json.dumps(asdict(settings))}\n{tokenizer.backend.to_str()}"
            draft.write_bytes(gzip.compress(text.encode(), compresslevel=1))
    return tokenizer
