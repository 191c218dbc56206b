"""Disks that fail. File modes would do nothing for root, so the faults are made in other ways."""

import errno
import os
import resource
import sys
from contextlib import contextmanager
from pathlib import Path

_watchers = []


def _audit(event, arguments):
    if not _watchers or event not in ("open", "os.mkdir", "os.rename", "os.remove"):
        return
    if isinstance(arguments[0], int) or (event == "open" and not arguments[2] & os.O_ACCMODE):
        return
    path = Path(os.fsdecode(arguments[0]))
    if not (event == "os.mkdir" and path.exists()):
        for watch in _watchers:
            watch(event, path)


sys.addaudithook(_audit)


@contextmanager
def on_change(watch):
    """Call `watch(event, path)` before Python creates, opens for writing, renames or removes."""
    _watchers.append(watch)
    try:
        yield
    finally:
        _watchers.remove(watch)


def read_only(folder):
    def refuse(event, path):
        if path.absolute().is_relative_to(Path(folder).absolute()):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))

    return on_change(refuse)


def interrupted_at(pattern):
    """Ctrl-C, just as a file like `pattern` is about to get its name."""

    def interrupt(event, path):
        if event == "os.rename" and path.match(pattern):
            raise KeyboardInterrupt

    return on_change(interrupt)


@contextmanager
def full_after(size):
    """The system refuses to let any file grow past `size` bytes, also in native code."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}
