"""Run folders: what a study was asked, on which data, and what came of it."""

import dataclasses
import json
import platform
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Any

from tfblm.errors import InputError
from tfblm.files import PathLike, read_json, sha256
from tfblm.tables import write_table
from tfblm.writing import atomic

FORMAT = 1
_LIBRARIES = ("tfblm", "keras", "tensorflow", "jax", "numpy", "transformers", "gensim")


def to_json(value: object, indent: int | None = None) -> str:
    """JSON for results and settings: dataclasses become objects, and paths strings."""

    def plain(item: Any) -> Any:
        if dataclasses.is_dataclass(item):
            return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
        return item.tolist() if hasattr(item, "tolist") else str(item)

    return json.dumps(value, default=plain, indent=indent, allow_nan=False)


@dataclass(frozen=True)
class RunFolder:
    """A run being written. It is finished once it has a run.json."""

    path: Path

    def weights(self, name: str) -> Path:
        (self.path / "weights").mkdir(exist_ok=True)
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
        with atomic(self.path / "run.json") as draft:
            draft.write_text(to_json(record, indent=2) + "\n", encoding="utf-8")


@contextmanager
def new_run(out: PathLike | None, label: str) -> Iterator[RunFolder]:
    """Claim `out`, or a new folder under runs/. A run that saves no weights leaves none."""
    path = unused_folder(label) if out is None else Path(out)
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise InputError(
            "already holds files, and a run is never overwritten; choose another", path
        )
    existed = out is not None and path.exists()
    # This fails for the second of two runs that start on one folder at once.
    (path / "logs").mkdir(parents=True)
    try:
        yield RunFolder(path)
    except BaseException:
        if not (path / "weights").exists():
            # The folder was empty, so all that it holds is this run's.
            for entry in path.iterdir():
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
            if not existed:
                path.rmdir()
        raise


def read_run(folder: PathLike) -> dict[str, Any]:
    """The contents of a finished run's run.json."""
    path = Path(folder) / "run.json"
    if not path.is_file():
        raise InputError("not a finished run: it has no run.json", path.parent)
    record: dict[str, Any] = read_json(path)
    if record.get("format") != FORMAT:
        raise InputError(f"run format {record.get('format')} needs a newer tfblm", path)
    return record


def unused_folder(label: str) -> Path:
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{label}"
    for attempt in count(1):
        path = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            path.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return path
