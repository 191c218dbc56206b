"""Steps, and the folder that keeps what they made.

A step's artifact is the folder COMPONENT/KEY. The key is a hash of the step's settings and of its
inputs' keys. The artifact is finished once it has an artifact.json, which records that lineage.
"""

import hashlib
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from datetime import UTC, datetime
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar

from filelock import FileLock

from tfblm.errors import InputError
from tfblm.io.records import read_record, to_json, write_record
from tfblm.io.writing import refuse_outside_links, writing_to

FORMAT = 1
_VERSION = metadata.version("tfblm")
_MARK = "pipeline.json"


@dataclass(frozen=True)
class Step(ABC):
    """Fields that hold other steps are its inputs. One with `compare=False` is not in the key.

    `label` names the step in messages. A step that `resumes` keeps what a killed attempt left.
    """

    label: str = field(compare=False)
    resumes: ClassVar[bool] = False

    @abstractmethod
    def run(self, store: "Store") -> dict[str, Any]:
        """Make the files in `store.folder(self)`, and give what later steps need to know."""

    def still_holds(self, output: dict[str, Any]) -> bool:
        """False if something that the step made outside its folder is gone."""
        return True

    @cached_property
    def key(self) -> str:
        """COMPONENT/HASH, which is also the artifact's folder."""
        text = to_json([FORMAT, _VERSION, _fields(self, keyed=True)])
        return f"{type(self).__name__.lower()}/{hashlib.sha256(text.encode()).hexdigest()[:16]}"

    @cached_property
    def inputs(self) -> list["Step"]:
        return [step for value in _values(self) for step in _steps_in(value)]


@dataclass(frozen=True)
class Store:
    """`root` is absolute, since workers have their own working folders."""

    root: Path

    @classmethod
    def claim(cls, path: Path) -> "Store":
        """A new folder, an empty one, or one that a pipeline has used."""
        store = cls(path.resolve())
        if not store.exists:
            if path.is_file() or any(path.glob("[!.]*")):
                raise InputError("already holds files, and no pipeline; choose another", path)
            write_record(store.root / _MARK, {"format": FORMAT})
        read_record(store.root / _MARK, FORMAT)
        refuse_outside_links(store.root)
        return store

    @property
    def exists(self) -> bool:
        return (self.root / _MARK).is_file()

    def folder(self, step: Step) -> Path:
        return self.root / step.key

    def output(self, step: Step) -> dict[str, Any]:
        try:
            output: dict[str, Any] = read_record(self._record(step), FORMAT, output=dict)["output"]
        except InputError as error:
            raise InputError(f"{error}; delete its folder to run that step again") from None
        return output

    def finished(self, step: Step) -> bool:
        return self._record(step).is_file() and step.still_holds(self.output(step))

    def make(self, step: Step) -> None:
        """Run the step, unless another process has finished it meanwhile."""
        folder = self.folder(step)
        # The system frees a killed process's lock.
        with FileLock(self.root / ".locks" / step.key), writing_to(folder):
            if self.finished(step):
                return
            if folder.exists() and not step.resumes:
                shutil.rmtree(folder)
            folder.mkdir(parents=True, exist_ok=True)
            start = time.perf_counter()
            output = step.run(self)
            record = {
                "format": FORMAT,
                "tfblm": _VERSION,
                "key": step.key,
                "inputs": [source.key for source in step.inputs],
                "settings": _fields(step, keyed=False),
                "finished": datetime.now(UTC),
                "seconds": time.perf_counter() - start,
                "output": output,
            }
            write_record(self._record(step), record)

    def _record(self, step: Step) -> Path:
        return self.folder(step) / "artifact.json"


def in_order(steps: Iterable[Step], store: Store | None = None) -> list[Step]:
    """The steps and all that they need, once each and inputs first.

    Given a `store`, a step that is finished there is left out, and so is what only it needs.
    """
    ordered: list[Step] = []
    seen = set()

    def visit(step: Step) -> None:
        if step.key not in seen:
            seen.add(step.key)
            if not (store and store.finished(step)):
                for source in step.inputs:
                    visit(source)
                ordered.append(step)

    for step in steps:
        visit(step)
    return ordered


def _values(item: Any) -> list[Any]:
    return [getattr(item, one.name) for one in fields(item)]


def _steps_in(value: Any) -> Iterator[Step]:
    if isinstance(value, Step):
        yield value
    elif isinstance(value, tuple) or is_dataclass(value):
        for item in value if isinstance(value, tuple) else _values(value):
            yield from _steps_in(item)


def _fields(item: Any, keyed: bool) -> dict[str, Any]:
    """A dataclass as plain values, in which a step is its key."""

    def plain(value: Any) -> Any:
        if isinstance(value, Step):
            return value.key
        if isinstance(value, dict):
            return {name: plain(value[name]) for name in sorted(value)}
        if isinstance(value, tuple | list):
            return list(map(plain, value))
        return _fields(value, keyed) if is_dataclass(value) else value

    return {f.name: plain(getattr(item, f.name)) for f in fields(item) if f.compare or not keyed}
