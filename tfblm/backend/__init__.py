"""Keras and TensorFlow, imported on first use and without their start-up noise.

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

# Each new probe is traced once, which TensorFlow takes for one function traced many times. And
# AutoGraph complains at length of a full disk, though no function here needs it.
_NOISE = re.compile("retracing|AutoGraph could not transform")
logging.getLogger("tensorflow").addFilter(lambda record: not _NOISE.search(record.getMessage()))


def __getattr__(name: str) -> Any:
    if name not in ("keras", "tensorflow"):
        raise AttributeError(name)
    if name in sys.modules:
        return sys.modules[name]
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    with _native_stderr_muted(), collector_paused():
        return importlib.import_module(name)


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
