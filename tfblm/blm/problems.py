"""BLM problems, as indices into one list of distinct sentences."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from tfblm.blm.kinds import CORRECT, kinds_of
from tfblm.errors import InputError
from tfblm.io.text import normalise

MAX_SENTENCES = 256
"""The most candidates, and the most context sentences, in one problem."""
PADDING = -1


@dataclass(slots=True)  # Not frozen, which would make each four times as slow to build.
class Record:
    """One problem as its file has it. `line` is None in JSON arrays, where `number` places it.

    `first` is the number by which the file knows its first candidate, as in the column Answer_1.
    """

    path: Path
    line: int | None
    context: Sequence[str]
    candidates: Sequence[str]
    right: Sequence[bool]
    labels: Sequence[str]
    family: str = ""
    part: str = ""
    number: int = 0
    context_templates: Sequence[str] = ()
    templates: Sequence[str] = ()
    first: int = 1

    def error(self, message: str) -> InputError:
        place = "" if self.line else f"problem {self.number}: "
        return InputError(place + message, self.path, self.line)


@dataclass(frozen=True, eq=False)
class Problems:
    """Every array has one row a problem.

    `context` and `candidates` index `sentences`. Problems with fewer candidates end in `PADDING`.
    `answer` is a column of `candidates`, and `kinds` names each candidate's error. `merged` counts
    the repeated candidates that were dropped. `templates` has each candidate's grammatical form,
    and `pattern` the context's, joined; they label plots, and no probe sees them. These two,
    `family` and `part` are "" where the file is silent. `checksums` has the SHA-256 of each file,
    or of the table in memory, as it was when read.
    """

    sentences: tuple[str, ...]
    context: np.ndarray
    candidates: np.ndarray
    answer: np.ndarray
    kinds: np.ndarray
    templates: np.ndarray
    pattern: np.ndarray
    merged: np.ndarray
    family: np.ndarray
    part: np.ndarray
    file: np.ndarray
    line: np.ndarray
    checksums: dict[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.answer)

    @property
    def present(self) -> np.ndarray:
        return self.candidates != PADDING

    def sentences_in(self, rows: np.ndarray) -> np.ndarray:
        """The index of the sentence in each slot of these problems, repeats included."""
        slots = np.hstack([self.context[rows], self.candidates[rows]])
        return slots[slots != PADDING]

    def take(self, rows: np.ndarray) -> "Problems":
        return replace(self, **{name: getattr(self, name)[rows] for name in _ARRAYS})

    def unsplit(self) -> "Problems":
        """The same problems, without the parts that their files gave them."""
        return replace(self, part=np.full(len(self), "", object))

    def place_of(self, sentence: str) -> tuple[Path, int]:
        slots = np.hstack([self.context, self.candidates])
        row = (slots == self.sentences.index(sentence)).any(axis=1).argmax()
        return self.file[row], int(self.line[row])


_ARRAYS = [column.name for column in fields(Problems) if column.type is np.ndarray]


def from_records(records: Iterable[Record]) -> Problems:
    """Check each problem, normalise its text and merge its identical candidates."""
    index: dict[str, int] = {"": PADDING}

    @cache
    def row_of(sentence: str) -> int:
        return index.setdefault(normalise(sentence), len(index) - 1)

    # Flat lists of shared objects: a list for each problem would take most of the memory.
    spelled = cache(normalise)
    context: list[int] = []
    candidates: list[int] = []
    kinds: list[str] = []
    templates: list[str] = []
    facts: list[object] = []
    length = 0
    for record in records:
        given = _rows(record, "context sentence", record.context, row_of)
        offered = _rows(record, "candidate", record.candidates, row_of)
        if len(given) != (length := length or len(given)):
            raise record.error(
                f"{len(given)} context sentences, where earlier problems have {length}"
            )
        right = _right_one(record, offered)
        names = kinds_of(record.labels)
        forms = record.templates[: len(offered)] or [""] * len(offered)
        if merged := len(offered) - len(set(offered)):
            kept = list(map(offered.index, dict.fromkeys(offered)))
            names, forms = [names[i] for i in kept], [forms[i] for i in kept]
            offered = [offered[i] for i in kept]
        if len(offered) < 2:
            raise record.error("no wrong candidate")
        names[column := offered.index(right)] = CORRECT
        context += given
        candidates += offered
        kinds += names
        templates += map(spelled, forms)
        pattern = spelled(" | ".join(filter(None, record.context_templates)))
        facts += (len(offered), column, merged, pattern, spelled(record.family), record.part)
        facts += (record.path, record.line or record.number)

    count, answer, dropped, patterns, family, part, file, line = (
        np.fromiter(facts, object).reshape(-1, 8).T
    )
    present = np.arange(count.max()) < count.astype(int)[:, None]

    def filled(cells: Sequence[object], filler: object, dtype: DTypeLike) -> np.ndarray:
        array = np.full(present.shape, filler, dtype)
        array[present] = np.fromiter(cells, dtype)
        return array

    return Problems(
        sentences=tuple(index)[1:],
        context=np.fromiter(context, "int32").reshape(-1, length),
        candidates=filled(candidates, PADDING, "int32"),
        answer=answer.astype(int),
        kinds=filled(kinds, "", object),
        templates=filled(templates, "", object),
        pattern=patterns,
        merged=dropped.astype(int),
        family=family,
        part=part,
        file=file,
        line=line.astype(int),
    )


def _rows(
    record: Record, name: str, sentences: Sequence[str], row_of: Callable[[str], int]
) -> list[int]:
    if len(sentences) > MAX_SENTENCES:
        raise record.error(f"{len(sentences):,} {name}s, more than the limit of {MAX_SENTENCES}")
    rows = list(map(row_of, sentences))
    if PADDING in rows:
        raise record.error(f"{name} {rows.index(PADDING) + 1} is empty")
    return rows


def _right_one(record: Record, offered: list[int]) -> int:
    marked = list(compress(range(len(offered)), record.right))
    if not marked:
        raise record.error("no right answer")
    for other in marked:
        if offered[other] != offered[marked[0]]:
            raise record.error(f"two different right answers, {marked[0] + 1} and {other + 1}")
    return offered[marked[0]]
