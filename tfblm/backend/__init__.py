"""Keras and the frameworks, imported on first use, without their start-up noise and without TF32.

`from tfblm.backend import keras` never imports TensorFlow under another Keras back end.
"""

import atexit
import gc
import importlib
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tfblm.backend.devices import FRAMEWORKS, start

# Each new probe is traced once, which TensorFlow takes for one function traced many times. And
# AutoGraph complains at length of a full disk, though no function here needs it.
_NOISE = re.compile("retracing|AutoGraph could not transform")
logging.getLogger("tensorflow").addFilter(lambda record: not _NOISE.search(record.getMessage()))


def __getattr__(name: str) -> Any:
    if name not in ("keras", *FRAMEWORKS):
        raise AttributeError(name)
    if not (module := sys.modules.get(name)):
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        # Otherwise the first framework to start takes most of a GPU's memory.
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        with _native_stderr_muted(), collector_paused():
            module = importlib.import_module(name)
    if (framework := module.backend.backend() if name == "keras" else name) in FRAMEWORKS:
        start(framework)
    return module


@contextmanager
def collector_paused() -> Iterator[None]:
    """For imports that make a million objects to keep: searching those for garbage takes 2 s."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        atexit.unregister(gc.freeze)
        atexit.register(gc.freeze)
        if was_on:
            gc.enable()


@contextmanager
def _native_stderr_muted() -> Iterator[None]:
    """TensorFlow's C++ libraries log while they load, before they read the log level."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as null:  # noqa: PTH123
            os.dup2(null.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
