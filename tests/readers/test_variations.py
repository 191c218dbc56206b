"""A file as people save it gives the clean file's result, or a message that names the cause."""

import bz2
import csv
import datetime
import gzip
import lzma
import unicodedata
from pathlib import Path

import pytest

from tests.readers.cases import CASES, TABLES, as_csv, as_xlsx
from tfblm import InputError
from tfblm.io.files import read_text

TEXT = {
    "clean": str,
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "Mac Roman": lambda text: text.encode("mac-roman"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "empty lines": lambda text: "\n" + text.replace("\n", "\n\n \n"),
    "spaces at the end": lambda text: text.replace("\n", " \n"),
    "no last newline": str.rstrip,
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "cut gzip": lambda text: gzip.compress(text.encode())[:-20],
}


def truth(true, false):
    words = {"True": true, "False": false}
    return lambda rows: as_csv([[words.get(cell, cell) for cell in row] for row in rows])


def spaced(rows):
    return as_csv([[f" {name.upper().replace('_', ' ')} " for name in rows[0]], *rows[1:]])


TABLE = {
    "semicolons": lambda rows: as_csv(rows, delimiter=";"),
    "tabs": lambda rows: as_csv(rows, delimiter="\t"),
    "bars": lambda rows: as_csv(rows, delimiter="|"),
    "sep line": lambda rows: "sep=;\n" + as_csv(rows, delimiter=";"),
    "all quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "padded": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "empty rows": lambda rows: as_csv([r for row in rows for r in (row, [""] * len(row))]),
    "empty columns": lambda rows: as_csv([["", *row, "", ""] for row in rows]),
    "title": lambda rows: '"My" own table\n\n' + as_csv(rows),
    "xlsx": as_xlsx,
    "xlsx, from C3": lambda rows: as_xlsx([[], [], *([None, None, *row] for row in rows)]),
    "xlsx, second sheet": lambda rows: as_xlsx([], rows),
    "xlsx, two tables": lambda rows: as_xlsx(rows, rows),
}
HEADED = {
    "header case and spaces": spaced,
    "joined": lambda rows: as_csv(rows[:2]) + "\ufeff" + as_csv([rows[0], *rows[2:]]),
    "notes": lambda rows: as_csv([[*row, "a note,\nin two lines"] for row in rows]),
    "open quote": lambda rows: as_csv(rows[:1]) + '"' + as_csv(rows[2:]),
    "two stray quotes": lambda rows: '{}"{}{}'.format(
        as_csv(rows[:1]), as_csv(rows[2:3]), as_csv(rows[3:]).replace(",", '",', 1)
    ),
    "text after a quote": lambda rows: as_csv(rows[:1]) + '"Oui" ' + as_csv(rows[2:]),
    "xlsx, title": lambda rows: as_xlsx([["Notes"]], [["My own table"], [], *rows]),
}


def with_cell(value):
    return lambda rows: as_xlsx([rows[0], [value, *rows[1][1:]]])


VALUES = {
    "xlsx, date": with_cell(datetime.date(2026, 2, 1)),
    "xlsx, truth": with_cell("True"),
    "xlsx, error": with_cell("#NAME?"),
}
TRUTHS = {
    f"{true}/{false}": truth(true, false)
    for true, false in [("TRUE", "FALSE"), ("true", "false"), (1, 0), ("VRAI", "FAUX")]
}

MATRIX = [
    *((reader, variation) for reader in CASES for variation in TEXT),
    *((reader, variation) for reader in TABLES for variation in TABLE),
    *((reader, variation) for reader in TABLES if CASES[reader].header for variation in HEADED),
    *((reader, variation) for reader in TABLES if "numbered" not in reader for variation in VALUES),
    *((reader, variation) for reader in TABLES if "problems" in reader for variation in TRUTHS),
]
CONVERTED = "line 2: the spreadsheet has turned a text into the value "
REFUSED = {
    "cut gzip": "can't be read",
    "xlsx, two tables": "the sheets Sheet, Sheet1",
    "xlsx, date": CONVERTED + "2026-02-01",
    "xlsx, truth": CONVERTED + "True",
    "xlsx, error": CONVERTED + "#NAME",
    **dict.fromkeys(
        ["open quote", "two stray quotes", "text after a quote"], "line 2: a quotation"
    ),
    ("bare nouns", "title"): "no header found",
    ("bare nouns", "xlsx, two tables"): "no header found",
    ("dictionary", "title"): "line 1: expected two words.* before a title",
    ("vectors", "CR"): "end in CR alone",
    ("vectors", "UTF-16"): "is in UTF-16",
    ("vectors", "UTF-16 big-endian"): "is in UTF-16",
    **{("vectors", v): "line 2: .* not UTF-8" for v in ("Windows-1252", "Mac Roman")},
}


@pytest.mark.parametrize(("reader", "variation"), MATRIX)
def test_the_clean_result_or_the_cause(reader, variation):
    case = CASES[reader]
    if variation in TEXT:
        data = TEXT[variation](case.text)
    else:
        data = (TABLE | HEADED | VALUES | TRUTHS)[variation](case.content)
    suffix = ".xlsx" if variation.startswith("xlsx") else None
    if cause := REFUSED.get((reader, variation)) or REFUSED.get(variation):
        with pytest.raises(InputError, match=rf"^{Path(case.name).stem}\.\w+[,:].*{cause}"):
            case.result(data, suffix)
    else:
        assert case.result(data, suffix) == case.expected


def test_decimal_commas():
    case = CASES["vectors"]
    assert case.result(case.text.replace(".", ",").replace(" ", "\t")) == case.expected


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Učitelé před školou čekají na děti.", "cp1250"),
        ("Książki na półce są ciężkie.", "cp1250"),
        ("Книги на полке очень старые.", "cp1251"),
        ("Öğrenciler bahçede kitaplarını okuyor.", "cp1254"),
        ("L’élève a réussi « à côté » de sa sœur.", "cp1252"),
        ("El niño está en el jardín.", "cp1252"),
        ("Hästarna på ängen äter gräs.", "mac-roman"),
        ("Hästarna på ängen äter gräs.", "cp850"),
    ],
)
def test_8_bit_encodings_are_read(text, encoding):
    Path("a.txt").write_text(f"sentence\n{text}\n", encoding)
    assert read_text(Path("a.txt")) == f"sentence\n{text}\n"


def test_text_that_starts_like_an_image_is_text_and_a_workbook_is_not():
    Path("a.txt").write_text("GIF89a, déjà", "utf-8")
    assert read_text(Path("a.txt")) == "GIF89a, déjà"
    with pytest.raises(InputError, match="not text"):
        CASES["nouns"].result(as_xlsx(CASES["nouns"].content))


def test_italian_in_mac_roman_is_not_taken_for_windows_1252():
    Path("a.txt").write_text("lemma;gender\ncasa;f\nlibro;m\ncittà;f\n", "mac-roman")
    assert "città" in read_text(Path("a.txt"))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("before", [2**15 - 1, 2**21])
def test_a_first_accent_far_into_the_file(encoding, before):
    text = ("the cat\n" * before)[:before] + "élève à côté, idé"
    Path("a.txt").write_text(text, encoding)
    assert read_text(Path("a.txt")) == text


def test_past_what_is_examined_ascii_goes_on_as_utf_8():
    start = b"the cat\n" * 2**20
    Path("a.txt").write_bytes(start + "élève".encode())
    assert read_text(Path("a.txt")).endswith("élève")
    Path("a.txt").write_bytes(start + "élève".encode("cp1252"))
    with pytest.raises(InputError, match=f"line {2**20 + 1}: mixes"):
        read_text(Path("a.txt"))
