"""A search's folder: what was asked, and each trial that has finished."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from tfblm.errors import InputError
from tfblm.io.files import read_json
from tfblm.io.records import read_record, to_json, write_record
from tfblm.io.writing import refuse_outside_links, writing_to
from tfblm.tuning.space import Values

FORMAT = 1


@dataclass(frozen=True)
class Trial:
    """`score` is on validation data; a trial that diverged has none, and an `error`.

    `epochs` is the budget. `seconds` is the whole trial's, and `seconds_per_epoch` the median.
    """

    values: Values
    epochs: int
    score: float | None = None
    parameters: int = 0
    seconds: float = 0.0
    seconds_per_epoch: float = 0.0
    error: str | None = None


def trial_name(values: Values, epochs: int) -> str:
    return ",".join(f"{name}={value}" for name, value in (values | {"epochs": epochs}).items())


class Journal:
    """Every file appears by a rename, so a kill leaves a trial finished or absent."""

    def __init__(self, path: Path, asked: dict[str, Any]) -> None:
        self.path = path
        self._asked = json.loads(to_json({"format": FORMAT} | asked))
        self.digest = hashlib.sha256(to_json(self._asked).encode()).hexdigest()

    @property
    def finished(self) -> bool:
        return (self.path / "run.json").exists()

    def check(self) -> None:
        """The folder must be new, or hold this very search."""
        # Listed first, since the chief may be starting on this folder just now.
        is_used = self.path.is_file() or any(self.path.glob("[!.]*"))
        if (self.path / "search.json").is_file():
            stored = read_record(self.path / "search.json", FORMAT)
            # A search outlives the release that began it.
            keys = [key for key in stored | self._asked if key != "tfblm"]
            if changed := [key for key in keys if stored.get(key) != self._asked.get(key)]:
                raise InputError(
                    f"holds a search that differs in {', '.join(changed)}; choose another folder, "
                    "or repeat the settings in its search.json to resume it",
                    self.path,
                )
            refuse_outside_links(self.path)
        elif is_used:
            raise InputError("already holds files, and no search; choose another", self.path)

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Be the one process that leads this search."""
        try:
            lock = FileLock(self.path / ".search.lock").acquire(blocking=False)
        except Timeout:
            raise InputError("another process is running a search here", self.path) from None
        with lock, writing_to(self.path):
            self.check()
            write_record(self.path / "search.json", self._asked)
            try:
                yield
            except (OSError, MemoryError, KeyboardInterrupt) as error:
                done = len(list(self.path.glob("trials/[!.]*.json")))
                error.add_note(f"Trials kept: {done}. To go on, repeat with --out {self.path}")
                raise

    def get(self, values: Values, epochs: int) -> Trial | None:
        file = self._file(values, epochs)
        try:
            return TypeAdapter(Trial).validate_python(read_json(file)) if file.exists() else None
        except (InputError, ValidationError):
            raise InputError("damaged; delete it, and that trial is run again", file) from None

    def add(self, values: Values, epochs: int, train: Callable[[Values, int], Trial]) -> None:
        """Hyperband may hand two workers the same trial. The second waits for the first."""
        file = self._file(values, epochs)
        with FileLock(file.with_name(f".{file.stem}.lock")):
            if not file.exists():
                write_record(file, train(values, epochs))

    def cleared(self, *parts: str) -> Path:
        """A folder within, rid of whatever a killed process left there."""
        folder = self.path.joinpath(*parts)
        shutil.rmtree(folder, ignore_errors=True)
        return folder

    def _file(self, values: Values, epochs: int) -> Path:
        return self.path / "trials" / f"{trial_name(values, epochs)}.json"
