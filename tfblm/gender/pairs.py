"""Two words a row and no header: a dictionary, or a bare list of nouns and genders."""

from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

from tfblm.errors import InputError
from tfblm.io.files import format_of, read_lines
from tfblm.io.sources import MemoryTable, Readable, path_of
from tfblm.io.spreadsheets import SPREADSHEETS, NumberedRow, read_sheets, require_typed
from tfblm.io.text import normalise

_NO_PAIR = ("#", "sep=")
"""A comment, and the line that tells Excel the separator."""


def read_pairs(source: Readable) -> Iterator[tuple[str, str]]:
    """Words are parted by a tab, semicolon, comma, bar or (as in MUSE) a space."""
    path = path_of(source)
    if isinstance(source, MemoryTable):
        rows = _memory_rows(source)
    elif format_of(path) in SPREADSHEETS:
        rows = _sheet_rows(path)
    else:
        rows = ((line, _split(text)) for line, text in read_lines(path))
    for line, words in rows:
        if words and not words[0].startswith(_NO_PAIR):
            if len(words) != 2:
                raise InputError(
                    "expected two words; put a tab between phrases, and # before a title",
                    path,
                    line,
                )
            yield normalise(words[0]), normalise(words[1])


def _sheet_rows(path: Path) -> Iterator[NumberedRow]:
    if len(sheets := read_sheets(path)) > 1:
        raise InputError(f"has the sheets {', '.join(sheets)}; keep one", path)
    for rows in sheets.values():
        for line, cells in rows:
            require_typed(cells, path, line)
            yield line, [cell for cell in cells if cell.strip()]


def _memory_rows(table: MemoryTable) -> Iterator[NumberedRow]:
    """pandas takes a file's first pair for the columns' names, unless it is told to number them."""
    named = not all(map(str.isdecimal, table.columns))
    rows: list[list[object]] = [[*table.columns] if named else [], *table.rows]
    for line, row in enumerate(rows, table.first_line - 1):
        cells = table.texts(row, line, repeat(True))
        yield line, _split(cells[0]) if len(cells) == 1 else list(filter(str.strip, cells))


def _split(text: str) -> list[str]:
    # Not CSV: MUSE's dictionaries translate punctuation too, and quote nothing.
    for separator in "\t;,| ":
        words = [word for cell in text.split(separator) if (word := cell.strip(' \t\n",;|'))]
        if len(words) == 2:
            break
    return words
