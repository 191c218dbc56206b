"""The distinct sentences of some problems, for users who encode them elsewhere."""

from dataclasses import dataclass
from pathlib import Path

from tfblm.blm.readers import read_problems
from tfblm.errors import InputError
from tfblm.io.files import PathLike
from tfblm.io.sources import Data
from tfblm.io.writing import atomic, require_new


@dataclass(frozen=True)
class Listed:
    path: Path
    sentences: int


def list_sentences(*data: Data, out: PathLike, overwrite: bool = False) -> Listed:
    """Write each sentence once, normalised, a line each, in UTF-8 and in order of appearance."""
    path = Path(out)
    require_new(path, overwrite)
    if not data:
        raise InputError("name a file or a folder of problems")
    sets = (read_problems(source, n if len(data) > 1 else "") for n, source in enumerate(data, 1))
    sentences = dict.fromkeys(sentence for problems in sets for sentence in problems.sentences)
    with atomic(path, overwrite) as draft:
        draft.write_text("".join(f"{s}\n" for s in sentences), encoding="utf-8", newline="\n")
    return Listed(path, len(sentences))
