"""A TF Hub SavedModel: fetched, unpacked, hashed and loaded, each only when needed."""

import hashlib
import warnings
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from filelock import FileLock

from tfblm.errors import InputError
from tfblm.fetch.archives import ARCHIVES, unpack
from tfblm.fetch.download import download
from tfblm.files import PathLike, cache_folder, sha256

_GRAPH = "saved_model.pb"
_HANDLES = ("http://", "https://")


class HubModel:
    """`source` is a handle, a folder or an archive."""

    def __init__(self, source: PathLike) -> None:
        self.source = str(source)
        if not self.source.startswith(_HANDLES) and not Path(source).exists():
            raise InputError("no such file or folder", Path(source))

    @staticmethod
    def accepts(name: str) -> bool:
        is_packed = name.startswith(_HANDLES) or name.lower().endswith(ARCHIVES)
        return is_packed or Path(name, _GRAPH).is_file()

    @cached_property
    def identity(self) -> str:
        files = [self._folder / _GRAPH]
        files += sorted([*self._folder.glob("variables/*"), *self._folder.glob("assets/**/*")])
        hashes = " ".join(sha256(file) for file in files if file.is_file())
        return f"hub@{hashlib.sha256(hashes.encode()).hexdigest()}"

    @cached_property
    def loaded(self) -> Any:
        """Kept whole: a signature dies with the object that owns its variables."""
        folder = self._folder
        from tfblm.backend import tensorflow as tf

        with warnings.catch_warnings(action="ignore"):  # It warns of its own pkg_resources.
            import tensorflow_hub
        with suppress(ImportError):
            import tensorflow_text  # noqa: F401  (It registers the ops of multilingual models.)

        try:
            return tensorflow_hub.load(str(folder))
        except (OSError, ValueError, LookupError, RuntimeError, tf.errors.OpError) as error:
            if "Op type not registered" in str(error):
                raise self.error("lacks an op; try pip install tensorflow-text", error) from None
            raise self.error("can't be loaded", error) from None

    def error(self, problem: str, cause: Exception) -> InputError:
        reason = str(cause).strip().partition("\n")[0]
        return InputError(f"{self.source}: the model {problem}: {reason}")

    @cached_property
    def _folder(self) -> Path:
        folder = Path(self.source) if Path(self.source).is_dir() else self._unpacked()
        graphs = [folder / _GRAPH, *folder.glob(f"*/{_GRAPH}")]
        found = [graph.parent for graph in graphs if graph.is_file()]
        if len(found) != 1 and folder not in found:
            raise InputError(
                f"{self.source}: expected one {_GRAPH}, found {len(found)}. "
                "An ELMoForManyLangs archive must be unpacked first."
            )
        return found[0]

    def _unpacked(self) -> Path:
        """tensorflow-hub's own download can't resume, and keeps an archive that was cut short."""
        is_handle = self.source.startswith(_HANDLES)
        archive = Path(self.source)
        key = hashlib.sha256(self.source.encode()).hexdigest() if is_handle else sha256(archive)
        folder = cache_folder() / "hub" / "v1" / key
        with FileLock(folder.with_suffix(".lock")):
            if folder.exists():
                return folder
            if not is_handle:
                unpack(archive, folder)
                return folder
            url = urlsplit(self.source)
            query = "&".join(filter(None, [url.query, "tf-hub-format=compressed"]))
            archive = folder.with_suffix(".archive")
            download(url._replace(query=query).geturl(), archive)
            try:
                unpack(archive, folder)
            finally:
                archive.unlink()
        return folder
