"""Words in context from a TF Hub SavedModel with ELMo's signature."""

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from filelock import FileLock

from tfblm.encoders.elmo_batches import sentence_batches
from tfblm.encoders.protocol import Batch, Word
from tfblm.errors import InputError
from tfblm.fetch.archives import ARCHIVES, unpack
from tfblm.fetch.download import download
from tfblm.files import PathLike, cache_folder, sha256

_GRAPH = "saved_model.pb"
_HANDLES = ("http://", "https://")
_INPUTS = ("tokens", "sequence_len")
_OUTPUTS = ("word_emb", "lstm_outputs1", "lstm_outputs2")
_BATCH_TOKENS = 2**10


class HubEncoder:
    """`source` is a handle, a folder or an archive. Layer 0 is the token vector twice."""

    depth = len(_OUTPUTS) - 1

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
    def width(self) -> int:
        return self._run([("a",)]).shape[-1]

    def encode_words(self, words: Sequence[Word]) -> Iterator[Batch]:
        for batch in sentence_batches(words, _BATCH_TOKENS):
            yield batch.words, self._run(batch.sentences)[batch.rows, batch.positions]

    def _run(self, sentences: list[tuple[str, ...]]) -> np.ndarray:
        """(sentences, longest, 3, width)."""
        signature = self._model.signatures["tokens"]
        from tfblm.backend import tensorflow as tf

        lengths = [len(tokens) for tokens in sentences]
        padded = [[*tokens, *[""] * (max(lengths) - len(tokens))] for tokens in sentences]
        outputs = signature(tokens=tf.constant(padded), sequence_len=tf.constant(lengths))
        token, *contextual = (outputs[name].numpy() for name in _OUTPUTS)
        return np.stack([np.tile(token, 2), *contextual], axis=2).astype(np.float32, copy=False)

    @cached_property
    def _model(self) -> Any:
        """Kept whole: a signature dies with the object that owns its variables."""
        folder = self._folder
        from tfblm.backend import tensorflow as tf

        with warnings.catch_warnings(action="ignore"):  # It warns of its own pkg_resources.
            import tensorflow_hub

        try:
            model = tensorflow_hub.load(str(folder))
        except (OSError, ValueError, LookupError, RuntimeError, tf.errors.OpError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise InputError(f"{self.source}: the model can't be loaded: {reason}") from None
        signature = model.signatures.get("tokens")
        if (
            signature is None
            or set(signature.structured_input_signature[1]) != set(_INPUTS)
            or not set(signature.structured_outputs) >= set(_OUTPUTS)
        ):
            raise InputError(
                f"{self.source}: not an ELMo model, whose signature `tokens` takes "
                f"{' and '.join(_INPUTS)} and gives {', '.join(_OUTPUTS)}"
            )
        return model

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
