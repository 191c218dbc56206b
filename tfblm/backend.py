"""Keras and TensorFlow, imported on first use and without their start-up noise.

`from tfblm.backend import keras` never imports TensorFlow under another Keras back end.
"""

import importlib
import os
import sys
from typing import Any


def __getattr__(name: str) -> Any:
    if name not in ("keras", "tensorflow"):
        raise AttributeError(name)
    if name not in sys.modules:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    return importlib.import_module(name)
