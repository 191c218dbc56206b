"""The distinct sentences of some problems, for users who encode them elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tfblm.blm.readers import read_problems
from tfblm.errors import InputError
from tfblm.io.files import PathLike
from tfblm.io.options import checks_arguments
from tfblm.io.sources import Data
from tfblm.io.writing import atomic, require_new
from tfblm.results.base import Block, Result


@dataclass(frozen=True)
class Listed(Result):
    path: Path
    sentences: int

    def blocks(self) -> Iterator[Block]:
        yield f"{self.sentences:,} sentences: {self.path}"


@checks_arguments
def list_sentences(*data: Data, out: PathLike, overwrite: bool = False) -> Listed:
    """Write each distinct sentence of some problems, normalised, in order of appearance.

    Args:
        *data: BLM problems: files, folders, DataFrames or lists of dicts.
        out: The UTF-8 file to write, with a sentence a line.
        overwrite: Replace `out` if it exists.

    Example:
        >>> tfblm.list_sentences("train.csv", "test.csv", out="sentences.txt").sentences
    """
    path = Path(out)
    require_new(path, overwrite)
    if not data:
        raise InputError("name a file or a folder of problems")
    sets = (read_problems(source, n if len(data) > 1 else "") for n, source in enumerate(data, 1))
    sentences = dict.fromkeys(sentence for problems in sets for sentence in problems.sentences)
    with atomic(path, overwrite) as draft:
        draft.write_text("".join(f"{s}\n" for s in sentences), encoding="utf-8", newline="\n")
    return Listed(path, len(sentences))
