"""One way to call an export, whether it is a folder or is behind TensorFlow Serving's REST API."""

import json
import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import requests

from tfblm.backend.graphs import load_checked
from tfblm.errors import InputError
from tfblm.io.files import PathLike
from tfblm.serving.manifest import ABOUT, parse_manifest
from tfblm.serving.versions import latest_version, read_manifest

Arrays = dict[str, np.ndarray]

_URL = re.compile(r"(https?://.+/v1/models/[^/:]+)(/(?:versions|labels)/[^/:]+)?(?::predict|/)?")
_TIMEOUTS = (10, 600)
"""Seconds to connect, and to wait for an answer."""


def open_model(model: PathLike) -> "Local | Remote":
    name = os.fspath(model)
    return Remote(name) if "://" in name or "/v1/models/" in name else Local(Path(name))


class Local:
    """A version's folder, or a model's folder for its latest. The graph loads on first use."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError("no such folder; give an export, or a model's URL", folder)
        self.place = str(latest_version(folder) or folder)
        self.manifest = read_manifest(Path(self.place))

    def call(self, signature: str, inputs: Arrays) -> Arrays:
        from tfblm.backend import tensorflow as tf

        try:
            outputs = self._loaded.signatures[signature](
                **{name: tf.constant(value) for name, value in inputs.items()}
            )
        except tf.errors.InvalidArgumentError as error:
            reason = re.search(r"assertion failed: \[(.*?)\]", error.message)
            raise InputError(reason[1] if reason else error.message) from None
        return {name: value.numpy() for name, value in outputs.items()}

    @cached_property
    def _loaded(self) -> Any:
        from tfblm.backend import tensorflow as tf

        return load_checked(Path(self.place), tf.saved_model.load)


class Remote:
    """Keeps to one version, so that an export made meanwhile can't answer half of a file."""

    def __init__(self, url: str) -> None:
        if not (match := _URL.fullmatch(url)):
            raise InputError(
                f"a model's URL is like http://localhost:8501/v1/models/NAME, not {url}"
            )
        self._session = requests.Session()
        self.place = match[1] + (match[2] or f"/versions/{self._latest(match[1])}")
        question = {"signature_name": ABOUT, "inputs": {"ask": [""]}}
        # A lone output comes without its name.
        (about,) = self._request(f"{self.place}:predict", "outputs", question)
        self.manifest = parse_manifest(json.loads(about), self.place)

    def call(self, signature: str, inputs: Arrays) -> Arrays:
        columns = {name: value.tolist() for name, value in inputs.items()}
        body = {"signature_name": signature, "inputs": columns}
        outputs = self._request(f"{self.place}:predict", "outputs", body)
        return {name: np.array(value) for name, value in outputs.items()}

    def _latest(self, model: str) -> int:
        versions = self._request(model, "model_version_status")
        if ready := [int(v["version"]) for v in versions if v["state"] == "AVAILABLE"]:
            return max(ready)
        raise InputError(f"{model}: no version is available yet")

    def _request(self, url: str, key: str, body: Mapping[str, Any] | None = None) -> Any:
        try:
            method = "POST" if body else "GET"
            answer = self._session.request(method, url, json=body, timeout=_TIMEOUTS).json()
        except requests.JSONDecodeError:
            answer = None
        except requests.RequestException as error:
            raise InputError(
                f"{url}: no answer ({type(error).__name__}); is this a running REST port?"
            ) from None
        if not isinstance(answer, dict) or not answer.keys() & {key, "error"}:
            raise InputError(f"{url}: the answer is not TensorFlow Serving's")
        if "error" in answer:
            raise InputError(f"{url}: {answer['error']}")
        return answer[key]
