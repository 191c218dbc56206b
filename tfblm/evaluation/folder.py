"""Claiming a folder for one piece of work, so that nothing else is ever mixed into it."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tfblm.errors import InputError
from tfblm.evaluation.runs import RECORD, first_release
from tfblm.evaluation.spec import RELEASE
from tfblm.io.records import FORMAT, read_record, to_json, write_record
from tfblm.io.writing import refuse_outside_links, remove_drafts, writing_to

BUILT_IN = "problems.csv"
"""Where a study keeps data that it made itself."""
_LOCK = ".tfblm.lock"
_UNFINISHED = ("logs", "weights", "fits", "trials", "studies", "generated")


@dataclass(frozen=True)
class Request:
    """What a folder is asked to hold, as its `marker` file records it when the work begins.

    `settings` name no path, so a file may move. `checksums` stand for the data, in order.
    """

    marker: str
    settings: Mapping[str, Any]
    checksums: Mapping[str, str]

    @property
    def record(self) -> dict[str, Any]:
        data = list(dict.fromkeys(self.checksums.values()))
        asked = {"format": FORMAT, **self.settings, "data": data, "tfblm": RELEASE}
        return dict(json.loads(to_json(asked)))

    def check(self, folder: Path, unmarked: Mapping[str, Any] | None = None) -> None:
        """The folder must be new, empty or this request's. `unmarked` stands in for a marker."""
        # Listed first, since a search's chief may be starting on this folder just now.
        is_used = folder.is_file() or any(folder.glob("[!.]*"))
        if not (stored := self.stored(folder) or unmarked):
            if is_used:
                raise InputError("already holds files, and no such study; choose another", folder)
            return
        asked, known = self.record, stored.get("data", [])
        stored = {**stored, "data": list(dict.fromkeys(map(str, known)))}
        # A setting that only one of two releases has is left at its default by the other.
        changed = [k for k in asked if k != "tfblm" and stored.get(k, asked[k]) != asked[k]]
        if "study" in changed:
            raise InputError(f"already holds files, of a {stored['study']} study", folder)
        if "data" in changed:
            files = ", ".join(name for name, sha in self.checksums.items() if sha not in known)
            others = [name for name in changed if name not in ("data", "items")]
            changed = [*others, f"data ({files})" if files else "data"]
        if changed:
            raise InputError(
                f"holds a study that differs in {', '.join(changed)}; choose another folder, or "
                f"repeat the settings in its {RECORD if unmarked else self.marker} to resume it",
                folder,
            )
        refuse_outside_links(folder)

    def stored(self, folder: Path) -> dict[str, Any] | None:
        marker = folder / self.marker
        if not marker.is_file():
            return None
        stored = read_record(marker, dict[str, Any])
        if "study" in self.settings and "study" not in stored:
            stored["tfblm"] = first_release(stored.get("tfblm"))
        return stored

    @contextmanager
    def claim(self, out: Path | None, label: str, wait: bool = False) -> Iterator[Path]:
        """Be the one process that leads the work in `out`, which has passed `check`.

        With no `out`, the folder is a new one under runs/, named by the time and the `label`. If
        the block fails before a fit ends, what it began is removed.
        """
        existed, folder = bool(out and out.exists()), out or _unused_folder(label)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / _LOCK).acquire(blocking=wait)
        except Timeout:
            raise InputError("another process is working here", folder) from None
        with lock, writing_to(folder):
            is_new = not any(folder.glob("[!.]*"))
            if (folder / self.marker).exists():
                self.check(folder)  # Another process may have begun and ended meanwhile.
            try:
                remove_drafts(folder)
                if not (folder / self.marker).exists():
                    write_record(folder / self.marker, self.record)
                yield folder
            except BaseException as error:
                if kept := len(list(folder.glob("fits/[!.]*.json"))):
                    error.add_note(f"Fits kept: {kept}. To go on, repeat with --out {folder}")
                elif is_new and not any(folder.glob("trials/[!.]*.json")):
                    _withdraw(folder, existed, self.marker, _LOCK, BUILT_IN)
                raise


def _unused_folder(label: str) -> Path:
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{label}"
    Path("runs").mkdir(exist_ok=True)
    for attempt in count(1):
        path = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            path.mkdir()
            break
    return path


def _withdraw(folder: Path, existed: bool, *files: str) -> None:
    """Remove only what the work wrote: the user may have added files since."""
    for name in _UNFINISHED:
        shutil.rmtree(folder / name, ignore_errors=True)
    with suppress(OSError):
        for name in files:
            (folder / name).unlink(missing_ok=True)
        if not existed:
            folder.rmdir()
