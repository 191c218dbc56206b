"""Writing a file whole or not at all, and never over one that the user wants."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfblm.errors import InputError


def require_new(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError("is a folder; name a file", path)
    if path.exists() and not overwrite:
        raise InputError("already exists; choose another name, or pass --overwrite", path)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A hidden draft to write, which becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
