"""TensorBoard's event files.

TensorBoard's own writers work in threads, which meet a full disk with tracebacks, and import
TensorFlow whatever the Keras back end.
"""

import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from tfblm.io.writing import writing_to


class Events:
    """A new event file in `folder`. Nothing stays open between calls."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / f"events.out.tfevents.{time.time():.0f}.{uuid.uuid4().hex}"
        self._append(file_version="brain.Event:2")

    def add(self, summary: Summary, step: int = 0) -> None:
        self._append(summary=summary, step=step)

    def add_scalars(self, scalars: Mapping[str, float], step: int) -> None:
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
        self.add(Summary(value=values), step)

    def _append(self, **fields: Any) -> None:
        with writing_to(self._path), self._path.open("ab") as file:
            RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())
