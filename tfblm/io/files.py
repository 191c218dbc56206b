"""Finding and reading files. docs/formats.md states the limits."""

import hashlib
import io
import json
import lzma
import os
import re
import tomllib
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import chardet
import platformdirs
from xopen import xopen

from tfblm.errors import InputError

PathLike = str | os.PathLike[str]

COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
MAX_LINE = 2**20
MAX_BYTES = 2**31
MAX_DOCUMENT = 2**29
"""For JSON and spreadsheets, which are parsed whole and take several times their size."""
MAX_ARRAYS = 2**34
MAX_TOML = 2**20

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-32")
_EIGHT_BIT = ("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1257", "cp850", "mac-roman")
_GARBLED = re.compile("Ã[\xa0-\xbf]|â€|[a-z][ˆ˜]")
"""What UTF-8, and Mac Roman's à and ò, look like in Windows-1252."""
_NOT_TEXT = "not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8"
_MIXED = "mixes encodings, or is in an unknown one; save all of it as UTF-8"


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


def require_size(size: int, limit: int, path: Path) -> None:
    if size > limit:
        stated = f"{limit >> 30} GiB" if limit >> 30 else f"{limit >> 20} MiB"
        raise InputError(f"larger than the limit of {stated}, unpacked, for such a file", path)


@contextmanager
def open_bytes(path: Path, limit: int | None = None) -> Iterator[BinaryIO]:
    """A stream of the file's unpacked bytes. A failure to read it becomes an `InputError`."""
    try:
        if path.is_fifo():
            raise InputError("is a pipe, which can't be read twice; save it to a file", path)
        with xopen(path, "rb", threads=0) as stream:
            if stream.read(len(_LFS_POINTER)) == _LFS_POINTER:
                raise InputError(
                    "this is a Git LFS pointer, not the data; run `git lfs pull`", path
                )
            if limit:
                # Seeking is at once in a plain file, and keeps nothing of a compressed one.
                stream.seek(limit)
                require_size(limit + len(stream.read(1)), limit, path)
        with xopen(path, "rb", threads=0) as stream:
            yield stream
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"can't be read: {getattr(error, 'strerror', 0) or error}", path) from None


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    with open_bytes(path, limit) as stream:
        return stream.read()


def read_pieces(path: Path, length: int, limit: int | None = None) -> Iterator[tuple[int, str]]:
    """(line number, text) for each line, or each `length` characters of it. Lines end in LF."""
    with open_bytes(path, limit) as stream:
        # ASCII says nothing of the encoding.
        blocks = islice(iter(partial(stream.read, 2**15), b""), 2**12)
        sample = next((block + stream.read(2**15) for block in blocks if not block.isascii()), b"")
    found = chardet.detect(sample, include_encodings=_UNICODE + _EIGHT_BIT, compat_names=False)
    # chardet names none for what starts as a binary format does, though text may start so too.
    encoding = found["encoding"] or "utf-8"
    number = 1
    with open_bytes(path) as stream, io.TextIOWrapper(stream, encoding) as text:
        try:
            while piece := text.readline(length):
                if "\0" in piece:
                    raise InputError(_NOT_TEXT, path, number)
                if encoding not in _UNICODE:
                    _require_western(piece, encoding, path, number)
                yield number, piece
                number += piece[-1] == "\n"
        except UnicodeDecodeError as error:
            line = number + error.object[: error.start].count(b"\n")
            raise InputError(_MIXED if found["encoding"] else _NOT_TEXT, path, line) from None


def _require_western(piece: str, encoding: str, path: Path, line: int) -> None:
    """An 8-bit encoding is a guess. Only the commonest is trusted, so a miss is a message."""
    if piece.encode(encoding) != piece.encode("cp1252", "replace"):
        raise InputError(
            f"its encoding is unclear, perhaps {encoding}; save it as UTF-8", path, line
        )
    if _GARBLED.search(piece):
        raise InputError(_MIXED, path, line)


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """(line number, text), with the LF."""
    for number, line in read_pieces(path, MAX_LINE + 1, MAX_BYTES):
        if len(line) > MAX_LINE and line[-1] != "\n":
            raise InputError(f"longer than the limit of {MAX_LINE:,} characters", path, number)
        yield number, line


def read_text(path: Path, limit: int = MAX_DOCUMENT) -> str:
    return "".join(piece for _, piece in read_pieces(path, MAX_LINE, limit))


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, path: Path, line: int = 1) -> object:
    """`text` starts on this `line` of `path`."""
    try:
        return json.loads(text.rstrip())
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise InputError(f"not valid JSON: {getattr(error, 'msg', error)}", path, line) from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_TOML)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}", path) from None


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
