"""TensorFlow Serving's layout: a model's folder holds a numbered folder for each version."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from tfblm.backend.graphs import GRAPH
from tfblm.errors import InputError
from tfblm.io.files import read_json
from tfblm.io.writing import atomic, writing_to
from tfblm.serving.manifest import MANIFEST, Manifest, parse_manifest

_CONFIG = """\
model_config_list {{
  config {{
    name: "{name}"
    base_path: "/models/{name}"
    model_platform: "tensorflow"
  }}
}}
"""


def served_name(model: Path) -> str:
    """The folder's name, in letters that need no escaping in a URL or in models.config."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", model.resolve().name)


def latest_version(model: Path) -> Path | None:
    numbered = (path for path in model.glob("*") if re.fullmatch("[0-9]+", path.name))
    return max(numbered, key=lambda path: int(path.name), default=None)


def read_manifest(version: Path) -> Manifest:
    if not (version / MANIFEST).is_file():
        raise InputError("not an export; `tfblm export RUN` makes one", version)
    return parse_manifest(read_json(version / MANIFEST), version / MANIFEST)


def require_room(model: Path, study: str) -> None:
    """A server moves to a new version unasked, so it must be the kind that its clients expect."""
    if model.is_file():
        raise InputError("is a file; name a folder for the model's versions", model)
    if (model / GRAPH).exists():
        raise InputError("is one version of a model; name the folder above it", model)
    latest = latest_version(model)
    if latest and not ((latest / MANIFEST).is_file() and read_manifest(latest).study == study):
        raise InputError(f"holds versions of something other than a {study} probe", model)


@contextmanager
def new_version(model: Path) -> Iterator[tuple[Path, Path]]:
    """A draft, which no server looks at, and the version that it becomes if the block ends well."""
    model.mkdir(parents=True, exist_ok=True)
    with FileLock(model / ".tfblm-lock"), writing_to(model):
        draft = model / ".tfblm-draft"
        if draft.is_symlink():
            draft.unlink()
        shutil.rmtree(draft, ignore_errors=True)  # A killed export leaves one.
        latest = latest_version(model)
        version = model / str(int(latest.name) + 1 if latest else 1)
        try:
            yield draft, version
            if not (config := model / "models.config").exists():
                with atomic(config) as file:
                    file.write_text(_CONFIG.format(name=served_name(model)))
            draft.rename(version)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
