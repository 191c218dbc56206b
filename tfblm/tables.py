"""Tables as people and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from tfblm.errors import InputError
from tfblm.files import format_of, read_bytes, read_text
from tfblm.writing import atomic

SPREADSHEETS = (".xlsx", ".xls", ".ods")
FORMATS = (".csv", ".tsv", *SPREADSHEETS)

_HEADER_WITHIN = 50
_FORMULA = ("=", "+", "-", "@", "\t", "\r")
_ESCAPED = tuple(f"'{sign}" for sign in _FORMULA)

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    """`rows` yields (line number, cells) once: no empty rows, and a cell for every column."""

    columns: list[str]
    header_line: int
    rows: Iterator[Row]


def column_name(cell: str) -> str:
    """Lower case, with underscores: "Answer label-1" becomes "answer_label_1"."""
    return re.sub(r"[\s_-]+", "_", cell.strip().lower())


def read_table(path: Path, is_header: Callable[[list[str]], bool], expected: str) -> Table:
    """The table below the first row whose `column_name`s satisfy `is_header`.

    Knowing the header settles the separator or sheet too, and skips any title. `expected`
    describes the header, for the error when there is none.
    """
    for rows in _readings(path):
        for line, cells in islice(rows, _HEADER_WITHIN):
            columns = [column_name(cell) for cell in cells]
            if is_header(columns):
                for name, count in Counter(columns).items():
                    if name and count > 1:
                        written = cells[columns.index(name)].strip()
                        raise InputError(f"the column {written} is repeated", path, line)
                return Table(columns, line, _body(rows, columns, path))
    raise InputError(f"no header found; expected {expected}", path)


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file, whole or not at all, in which no text can pass for a formula."""
    with atomic(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",")
        writer.writerows(
            [f"'{c}" if isinstance(c, str) and c.startswith(_FORMULA) else c for c in row]
            for row in chain([header], rows)
        )


def _readings(path: Path) -> Iterator[Iterator[Row]]:
    """Each way to read the file as rows: a sheet, or a separator."""
    if format_of(path) in SPREADSHEETS:
        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                rows = sheet.to_python(skip_empty_area=False)
                yield enumerate(([_as_typed(cell) for cell in row] for row in rows), 1)
        except CalamineError as error:
            raise InputError(f"not a readable spreadsheet: {error}", path) from None
    else:
        text = read_text(path)
        for separator in ",\t;|":
            yield _split(text, separator, path)


def _as_typed(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _split(text: str, separator: str, path: Path) -> Iterator[Row]:
    lines = (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n?|\n|\Z)", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{error}; is a quotation mark left open?", path, start) from None


def _body(rows: Iterator[Row], columns: list[str], path: Path) -> Iterator[Row]:
    width = max(i for i, name in enumerate(columns, 1) if name)
    for line, raw in rows:
        cells = [(cell[1:] if cell.startswith(_ESCAPED) else cell).strip() for cell in raw]
        if any(cells[len(columns) :]):
            raise InputError(
                f"{len(cells)} cells under {width} columns; is a separator left unquoted?",
                path,
                line,
            )
        # Files joined end to end repeat their header.
        if any(cells) and not all(map(lambda c, name: column_name(c) == name, cells, columns)):
            yield line, cells[: len(columns)] + [""] * (len(columns) - len(cells))
