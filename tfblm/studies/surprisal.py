"""How surprised is a language model by each word?"""

import os
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from tfblm.encoders.embedding import Strings, as_sentences
from tfblm.encoders.language_options import (
    PICKED,
    ModelChoice,
    StartToken,
    load_language_model,
    method_for,
)
from tfblm.encoders.protocol import TextError
from tfblm.encoders.registry import DEFAULT_ENCODER
from tfblm.errors import InputError
from tfblm.evaluation.resumable import Precision
from tfblm.io.files import PathLike, read_lines
from tfblm.io.options import Option, Options, as_given, takes
from tfblm.io.sources import is_path
from tfblm.io.text import normalise
from tfblm.minimal_pairs.selection import Scoring
from tfblm.minimal_pairs.words import surprisals
from tfblm.results.pairs import SurprisalResult

_METHODS = ("sentence", "pll", "pll-l2r")


@dataclass(frozen=True)
class SurprisalOptions(Options):
    text: Annotated[
        PathLike | Strings, Option("A file with a sentence a line.", convert=as_given, text=Path)
    ]
    encoder: ModelChoice = DEFAULT_ENCODER
    _: KW_ONLY
    method: Annotated[str | None, Option(f"{', '.join(_METHODS)}.", PICKED, _METHODS)] = None
    start_token: StartToken = True
    precision: Precision = "float32"


@takes(SurprisalOptions)
def surprisal(options: SurprisalOptions) -> SurprisalResult:
    """Give each sentence's and each word's surprisal, in bits.

    In Python, the text may be a list of strings.

    Example:
        >>> result = tfblm.surprisal(["The keys are here.", "The keys is here."], "gpt2")
        >>> result.bits, result.to_frame()
    """
    path = Path(options.text) if is_path(options.text) else None
    if path and " " in path.name and not os.path.exists(path):  # noqa: PTH110 (It may be too long.)
        raise InputError("no such file; in Python, give sentences as a list", path)
    lines = (
        [normalise(line) for _, line in read_lines(path)] if path else as_sentences(options.text)
    )
    if not (texts := list(filter(None, lines))):
        raise InputError("no sentences", path)
    model = load_language_model(options.encoder, options.precision)
    method = method_for(model, options.method)
    start_token = options.start_token or model.kind == "masked"
    reasons = [one.skipped for one in Scoring(model, method, start_token).readings(texts)]
    if all(reasons) or "too long" in reasons:
        at = reasons.index("too long") if "too long" in reasons else 0
        error = TextError(texts[at], f"can't be scored by {model.name}: {reasons[at]}")
        line = lines.index(texts[at])
        raise InputError(str(error) if path else f"text[{line}]: {error}", path, line + 1)
    found = surprisals(model, texts, method, start_token)
    return SurprisalResult(model.name, method, start_token, tuple(found))
