"""A pipeline's named inputs, and how a step's key comes to depend on what is in them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from tfblm.encoders.registry import load_encoder
from tfblm.errors import InputError
from tfblm.io.files import sha256
from tfblm.pipeline.options import at

Finder = Callable[[Path], Sequence[Path]]
"""From a file or a folder to the files that a reader would take."""


@dataclass(frozen=True)
class Input:
    """`paths` are absolute. Problems may instead be made with these options for `generate`."""

    about: str
    paths: tuple[Path, ...]
    generate: dict[str, Any] | None


@dataclass(frozen=True)
class Files:
    """Known by content, and by names below `paths`, which can mark a test part or a format."""

    hashes: tuple[tuple[str, str], ...]
    paths: tuple[Path, ...] = field(compare=False)
    stamps: dict[str, tuple[int, int]] = field(compare=False)

    def unchanged(self) -> tuple[Path, ...]:
        """The paths. Work on an edited file would be kept under the old file's key."""
        for file, stamp in self.stamps.items():
            if _stamp(Path(file)) != stamp:
                raise InputError("changed while the pipeline ran; run it again", Path(file))
        return self.paths


@dataclass(frozen=True)
class Model:
    """An encoder, known by its weights and precision."""

    identity: str
    name: str = field(compare=False)


class Inputs:
    """Hashes each input and each encoder once, however many studies use it."""

    def __init__(self, named: dict[str, Input], folder: Path) -> None:
        self.named, self._folder = named, folder
        self.files, self.model = cache(self._files), cache(self._model)
        self.hashed: list[Path] = []

    def _files(self, name: str, find: Finder, several: bool = False) -> Files:
        paths = self.named[name].paths
        with at(f"inputs.{name}"):
            if not paths:
                raise InputError("only BLM problems can be generated")
            if len(paths) > 1 and not several:
                raise InputError(f"takes one path, not {len(paths)}")
            found = {file: _name_below(path, file) for path in paths for file in find(path)}
        self.hashed += found
        stamps = {str(file): _stamp(file) for file in found}
        return Files(tuple((name, sha256(file)) for file, name in found.items()), paths, stamps)

    def _model(self, name: str, precision: str) -> Model:
        """`name` is an input's, a folder's from here or from the definition, or a hub model's."""
        places: Iterable[Path] = (Path(name).expanduser(), self._folder / name)
        if name in self.named:
            places = self.named[name].paths
        name = next((str(place.resolve()) for place in places if place.exists()), name)
        return Model(load_encoder(name, precision).identity, name)


def _name_below(path: Path, file: Path) -> str:
    return file.relative_to(path).as_posix() if path.is_dir() else file.name


def _stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns
