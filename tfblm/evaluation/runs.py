"""Run folders: what a study was asked, on which data, and what came of it."""

import platform
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Any

from tfblm.errors import InputError
from tfblm.io.files import PathLike, sha256
from tfblm.io.records import read_record, write_record
from tfblm.io.tables import write_table
from tfblm.io.writing import atomic, writing_to

FORMAT = 1
_LIBRARIES = ("tfblm", "keras", "tensorflow", "jax", "numpy", "transformers", "gensim")


@dataclass(frozen=True)
class RunFolder:
    """A run being written. It is finished once it has a run.json."""

    path: Path

    def weights(self, name: str) -> Path:
        return self.path / "weights" / f"{name}.keras"

    def logs(self, name: str) -> Path:
        return self.path / "logs" / name

    def write_predictions(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        write_table(self.path / "predictions.csv", header, rows)

    def finish(self, study: str, settings: object, data: Iterable[Path], result: object) -> None:
        installed = {d.name.lower(): d.version for d in metadata.distributions() if d.name}
        record = {
            "format": FORMAT,
            "study": study,
            "settings": settings,
            "data": {str(file): sha256(file) for file in data},
            "versions": {"python": platform.python_version()}
            | {name: installed[name] for name in _LIBRARIES if name in installed},
            "result": result,
        }
        write_record(self.path / "run.json", record)


def save_model(model: Any, path: Path) -> None:
    """A Keras model, whole or not at all."""
    with atomic(path) as draft:
        model.save(draft)


@contextmanager
def new_run(out: PathLike | None, label: str) -> Iterator[RunFolder]:
    """Claim `out`, or a new folder under runs/. A run that saves no weights leaves none."""
    path = unused_folder(label) if out is None else Path(out)
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise InputError(
            "already holds files, and a run is never overwritten; choose another", path
        )
    existed = out is not None and path.exists()
    try:
        (path / "logs").mkdir(parents=True)
    except FileExistsError:
        raise InputError("another run has just started here; choose another", path) from None
    try:
        with writing_to(path):
            yield RunFolder(path)
    except BaseException as error:
        if saved := sorted(file.stem for file in path.glob("weights/*.keras")):
            error.add_note(f"The weights and logs of {', '.join(saved)} are kept in {path}.")
        elif not (path / "run.json").exists():
            _withdraw(path, existed)
        raise


def read_run(folder: PathLike) -> dict[str, Any]:
    """The contents of a finished run's run.json."""
    path = Path(folder) / "run.json"
    if not path.is_file():
        raise InputError("not a finished run: it has no run.json", path.parent)
    return read_record(path, FORMAT, study=str, settings=dict, data=dict, result=dict)


def unused_folder(label: str) -> Path:
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{label}"
    Path("runs").mkdir(exist_ok=True)
    for attempt in count(1):
        path = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            path.mkdir()
            break
    return path


def _withdraw(path: Path, existed: bool) -> None:
    """Remove only what a run writes before its weights: the user may have added files since."""
    for name in ("logs", "weights"):
        shutil.rmtree(path / name, ignore_errors=True)
    with suppress(OSError):
        (path / "problems.csv").unlink(missing_ok=True)
        if not existed:
            path.rmdir()
