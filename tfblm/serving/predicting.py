"""An export's answers for a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfblm.io.files import PathLike
from tfblm.serving.genders import Gender, classify_words
from tfblm.serving.models import open_model
from tfblm.serving.solutions import Solution, solve_problems


@dataclass(frozen=True)
class Predicted:
    """`model` is the version that answered. `classes` orders a gender probe's scores."""

    model: str
    predictions: Sequence[Solution] | Sequence[Gender]
    classes: tuple[str, ...]


def predict(model: PathLike, data: PathLike, *, encoder: str | None = None) -> Predicted:
    """Solve BLM problems, or classify a word a line, with an export's folder or a server's URL.

    Unless the export takes raw text, the text is encoded here. `encoder` says where the encoder
    that the probe was trained on has moved to.
    """
    opened = open_model(model)
    work = solve_problems if opened.manifest.study == "blm" else classify_words
    return Predicted(opened.place, work(opened, Path(data), encoder), opened.manifest.classes)
