"""Two words a row and no header: a dictionary, or a bare list of nouns and genders."""

from collections.abc import Iterator
from pathlib import Path

from tfblm.errors import InputError
from tfblm.io.files import format_of, read_lines
from tfblm.io.spreadsheets import SPREADSHEETS, Row, read_sheets, require_typed
from tfblm.io.text import normalise

_NO_PAIR = ("#", "sep=")
"""A comment, and the line that tells Excel the separator."""


def read_pairs(path: Path) -> Iterator[tuple[str, str]]:
    """Words are parted by a tab, semicolon, comma, bar or (as in MUSE) a space."""
    for line, words in _sheet_rows(path) if format_of(path) in SPREADSHEETS else _text_rows(path):
        if words and not words[0].startswith(_NO_PAIR):
            if len(words) != 2:
                raise InputError(
                    "expected two words; put a tab between phrases, and # before a title",
                    path,
                    line,
                )
            yield normalise(words[0]), normalise(words[1])


def _sheet_rows(path: Path) -> Iterator[Row]:
    if len(sheets := read_sheets(path)) > 1:
        raise InputError(f"has the sheets {', '.join(sheets)}; keep one", path)
    for rows in sheets.values():
        for line, cells in rows:
            require_typed(cells, path, line)
            yield line, [cell for cell in cells if cell.strip()]


def _text_rows(path: Path) -> Iterator[Row]:
    # Not CSV: MUSE's dictionaries translate punctuation too, and quote nothing.
    for line, text in read_lines(path):
        for separator in "\t;,| ":
            words = [word for cell in text.split(separator) if (word := cell.strip(' \t\n",;|'))]
            if len(words) == 2:
                break
        yield line, words
