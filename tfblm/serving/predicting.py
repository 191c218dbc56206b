"""An export's answers for a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from tfblm.io.files import PathLike
from tfblm.io.sources import Data
from tfblm.serving.genders import Gender, classify_words
from tfblm.serving.models import open_model
from tfblm.serving.solutions import Solution, solve_problems


@dataclass(frozen=True)
class Predicted:
    """`model` is the version that answered. `classes` orders a gender probe's scores."""

    model: str
    predictions: Sequence[Solution] | Sequence[Gender]
    classes: tuple[str, ...]


def predict(
    model: PathLike, data: Data | Sequence[str] | np.ndarray, *, encoder: str | None = None
) -> Predicted:
    """Solve BLM problems, or classify a word a line, with an export's folder or a server's URL.

    Unless the export takes raw text, the text is encoded here. `encoder` says where the encoder
    that the probe was trained on has moved to.
    """
    opened = open_model(model)
    found: Sequence[Solution] | Sequence[Gender]
    if opened.manifest.study == "blm":
        found = solve_problems(opened, cast(Data, data), encoder)
    else:
        found = classify_words(opened, data, encoder)
    return Predicted(opened.place, found, opened.manifest.classes)
