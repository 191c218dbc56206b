"""Making small runs, and reading what they stored."""

import csv
from contextlib import contextmanager

import pytest

from tfblm.backend import keras


@contextmanager
def briefly(folder):
    """For runs of a few steps, which take less time without XLA than XLA takes to compile."""
    compile_ = keras.Model.compile
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFBLM_CACHE", str(folder / "cache"))
        # Trainers are kept for the process, so these must neither find others nor stay behind.
        patch.setattr("tfblm.training.trainer._compiled", {})
        patch.setattr(
            keras.Model,
            "compile",
            lambda self, optimizer, **_: compile_(self, optimizer, run_eagerly=True),
        )
        yield


def stored(run, /, **wanted):
    with (run / "predictions.csv").open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]
