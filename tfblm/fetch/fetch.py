"""Fetch a source by name. Its folder appears only once every file is whole."""

import json
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from rapidfuzz import process

from tfblm.errors import InputError
from tfblm.fetch.archives import ARCHIVES, unpack
from tfblm.fetch.catalogue import CatalogueEntry, read_catalogue
from tfblm.fetch.download import DownloadError, download
from tfblm.io.files import PathLike, cache_folder
from tfblm.io.options import checks_arguments
from tfblm.io.records import read_record, write_record
from tfblm.io.writing import atomic, refuse_outside_links
from tfblm.results.base import Block, Result

FORMAT = 1
_RECEIPT = ".fetched.json"


@dataclass(frozen=True)
class Fetched(Result):
    """`path` is the file if there is only one, else the folder. `size` is in bytes, on disk."""

    name: str
    path: Path
    size: int
    licence: str
    credit: str
    cached: bool

    def blocks(self) -> Iterator[Block]:
        yield str(self.path)


@checks_arguments
def fetch_source(
    name: str, to: PathLike | None = None, catalogue: PathLike | None = None
) -> Fetched:
    """Download a treebank, vectors, a model, a corpus, minimal pairs or BLM data, and unpack it.

    Args:
        name: One of the names that `tfblm fetch` lists. What is there already is not fetched again.
        to: The folder in which to make one called `name`. By default the cache.
        catalogue: A TOML file of sources, in place of the built-in one.

    Example:
        >>> tfblm.read_nouns(tfblm.fetch_source("ud-sv-talbanken").path)
    """
    sources = read_catalogue(catalogue)
    source = sources.get(name.strip().lower())
    if source is None:
        close = ", ".join(match for match, _, _ in process.extract(name.lower(), list(sources)))
        raise InputError(f"no source is named {name!r} (nearest: {close}); `tfblm fetch` lists all")
    parent = cache_folder() / "downloads" if to is None else Path(to)
    if parent.is_file():
        raise InputError("is a file; give a folder to download into", parent)
    folder = parent / source.name
    # A folder that is there is whole, and needs no lock: the cache may be read-only.
    if not (cached := folder.exists()):
        try:
            with FileLock(parent / f".{source.name}.lock"):
                if not (cached := folder.exists()):
                    _download(source, folder)
        except DownloadError:
            raise
        except (OSError, KeyboardInterrupt) as error:
            error.add_note("Repeat the command to go on from here, or name another place by --to.")
            raise
    sizes = _check_receipt(source, folder)
    path = folder
    # Down through the folders that archives wrap their files in.
    for parts in zip(*(Path(file).parts for file in sizes), strict=False):
        if len(set(parts)) > 1:
            break
        path /= parts[0]
    return Fetched(source.name, path, sum(sizes.values()), source.licence, source.credit, cached)


def _download(source: CatalogueEntry, folder: Path) -> None:
    print(f"{source.name}. Licence: {source.licence}. By {source.credit}.", file=sys.stderr)
    draft = folder.with_name(f".{folder.name}.partial")
    receipt = draft / _RECEIPT
    wanted = _origin(source)
    if draft.is_symlink():  # In a shared cache, it could lead to any folder of the user's.
        draft.unlink()
    refuse_outside_links(draft)
    # The receipt is started first, to tell whether what is left from before is of any use.
    if not receipt.exists() or receipt.read_bytes() != json.dumps(wanted).encode():
        shutil.rmtree(draft, ignore_errors=True)
        with atomic(receipt) as file:
            file.write_text(json.dumps(wanted))
    for remote in source.files:
        path = draft / remote.name
        suffix = next((s for s in ARCHIVES if remote.name.lower().endswith(s)), None)
        result = path.with_name(remote.name[: -len(suffix)]) if suffix else path
        if not result.exists() and not path.exists():
            download(remote.url, path, remote.sha256)
        if suffix:
            try:
                if not result.exists():
                    unpack(path, result, remote.only)
            except InputError as error:
                path.unlink()
                raise DownloadError(str(error).replace(str(path), remote.url)) from None
            path.unlink(missing_ok=True)
    for leftover in draft.glob(".*/"):  # From an unpacking that was killed.
        shutil.rmtree(leftover)
    files = sorted(file for file in draft.rglob("*") if file.is_file() and file != receipt)
    sizes = {file.relative_to(draft).as_posix(): file.stat().st_size for file in files}
    terms = {"licence": source.licence, "credit": source.credit}
    write_record(receipt, wanted | terms | {"sizes": sizes})
    draft.rename(folder)


def _origin(source: CatalogueEntry) -> dict[str, object]:
    files = [one.model_dump(exclude=None if one.only else {"only"}) for one in source.files]
    return {"format": FORMAT, "files": files}


@dataclass(frozen=True)
class _Receipt:
    format: int
    files: list[object]
    sizes: dict[str, int]


def _check_receipt(source: CatalogueEntry, folder: Path) -> dict[str, int]:
    """The size of each file, if the folder still holds what was fetched."""
    advice = "and is never overwritten; move or delete it to fetch again"
    try:
        receipt = read_record(folder / _RECEIPT, _Receipt)
    except InputError:
        raise InputError(f"was not made by `tfblm fetch`, {advice}", folder) from None
    if receipt.files != _origin(source)["files"]:
        raise InputError(f"was fetched from another address, {advice}", folder)
    for name, size in receipt.sizes.items():
        file = folder / name
        is_own = file.is_file() and file.resolve().is_relative_to(folder.resolve())
        if not is_own or file.stat().st_size != size:
            raise InputError(f"has changed since it was fetched ({name}), {advice}", folder)
    return receipt.sizes
