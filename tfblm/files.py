"""Finding and reading files."""

import hashlib
import json
import lzma
import os
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import platformdirs
from bs4 import UnicodeDammit
from xopen import xopen

from tfblm.errors import InputError

PathLike = str | os.PathLike[str]

COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
MAX_BYTES = 2**31
"""The most that a file read whole may unpack to."""

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_MOJIBAKE = re.compile("Ã[\xa0-\xbf]|â€")


def cache_folder() -> Path:
    return Path(os.environ.get("TFBLM_CACHE") or platformdirs.user_cache_dir("tfblm")).expanduser()


def unpacked_name(path: Path) -> str:
    """ "a.csv" for both a.csv and A.CSV.gz."""
    return (path.stem if path.suffix.lower() in COMPRESSED else path.name).lower()


def format_of(path: Path) -> str:
    """The suffix that tells what a file holds, compressed or not."""
    return Path(unpacked_name(path)).suffix


def find_files(path: Path, formats: Collection[str]) -> list[Path]:
    """`path` if it is a file; else the files of these formats below it, in order of name."""
    if not path.exists():
        raise InputError("no such file or folder", path)
    if not path.is_dir():
        return [path]
    found = sorted(
        file
        for file in path.rglob("*")
        if file.is_file()
        and format_of(file) in formats
        # Hidden files, and what macOS and Excel leave beside the real ones.
        and not any(p.startswith((".", "~$", "__MACOSX")) for p in file.relative_to(path).parts)
    )
    if not found:
        raise InputError(f"the folder has no {', '.join(sorted(formats))} file", path)
    return found


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """A stream of the file's unpacked bytes. A failure to read it becomes an `InputError`."""
    try:
        if path.stat().st_size < 1024 and path.read_bytes().startswith(_LFS_POINTER):
            raise InputError("this is a Git LFS pointer, not the data; run `git lfs pull`", path)
        with xopen(path, "rb", threads=0) as stream:
            yield stream
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"can't be read: {getattr(error, 'strerror', 0) or error}", path) from None


def read_bytes(path: Path) -> bytes:
    with open_bytes(path) as stream:
        data = bytearray()
        while block := stream.read(2**24):
            data += block
            if len(data) > MAX_BYTES:
                raise InputError(f"larger than the limit of {MAX_BYTES >> 30} GiB unpacked", path)
    return bytes(data)


def decode(data: bytes, path: Path) -> tuple[str, str]:
    """Text saved as UTF-8, UTF-16 or Windows-1252, and the name of its encoding."""
    # A fixed order, since a detector that weighs likelihoods can misread valid UTF-8.
    found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text, encoding = found.unicode_markup or "", found.original_encoding or "utf-8"
    if "\0" in text or not encoding.startswith(("utf", "windows-1252")):
        raise InputError("not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8", path)
    if encoding == "windows-1252" and _MOJIBAKE.search(text):
        raise InputError("mixes UTF-8 with another encoding; save it all as UTF-8", path)
    return text, encoding


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)[0]


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, path: Path, line: int = 1) -> Any:
    """`text` starts on this `line` of `path`."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg}", path, line + error.lineno - 1) from None


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
