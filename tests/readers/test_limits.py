"""Past a limit comes a refusal, in memory that doesn't grow with the file."""

import gzip
import os
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from tests.readers.cases import CASES, as_csv, as_xlsx
from tfblm import InputError, read_nouns
from tfblm.encoders import precomputed
from tfblm.encoders.word_vectors import load_vectors
from tfblm.gender import corpus
from tfblm.io import files, spreadsheets


def refusal(read, name):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"^{name}") as raised:
            read(Path(name))
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()
    return str(raised.value)


def sparse(name, size, start=b""):
    Path(name).write_bytes(start)
    os.truncate(name, size)
    return name


@pytest.mark.parametrize("reader", CASES)
def test_a_huge_file(reader):
    case = CASES[reader]
    message = refusal(case.read, sparse(case.name, 3 * 2**30))
    assert ("not text" if reader == "corpus" else "than the limit of") in message


@pytest.mark.parametrize("reader", [name for name in CASES if name != "JSON arrays"])
def test_an_endless_line(reader):
    case = CASES[reader]
    Path(case.name).write_bytes(gzip.compress(b"a" * 2**20) * 32)
    assert "than the limit of" in refusal(case.read, case.name)


def test_a_line_at_the_limit_is_read():
    Path("a.txt").write_text("a" * files.MAX_LINE + "\nb")
    assert [(n, len(line)) for n, line in files.read_lines(Path("a.txt"))] == [
        (1, 2**20 + 1),
        (2, 1),
    ]


def test_size_is_counted_unpacked_and_before_parsing(monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 2**25)
    Path("a.conllu.gz").write_bytes(gzip.compress(b"not CoNLL-U\n" * 2**17) * 32)
    assert "limit of 32 MiB" in refusal(CASES["CoNLL-U"].read, "a.conllu.gz")


def test_archives_are_measured_unpacked(monkeypatch):
    monkeypatch.setattr(spreadsheets, "MAX_DOCUMENT", 2**20)
    monkeypatch.setattr(precomputed, "MAX_ARRAYS", 2**20)
    Path("a.xlsx").write_bytes(as_xlsx(CASES["nouns"].content))
    with zipfile.ZipFile("a.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", bytes(2**21))
    np.savez_compressed("a.npz", sentences=["a"], vectors=np.zeros((1, 2**18)))
    assert "limit of 1 MiB" in refusal(CASES["nouns"].read, "a.xlsx")
    assert "limit of 1 MiB" in refusal(precomputed.Precomputed, "a.npz")


@pytest.mark.parametrize("cell", ["XFD1048576", "BZ1048576"])
def test_a_far_off_cell(cell):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[cell] = "lemma"
    book.save("a.xlsx")
    assert "spans 1,048,576 rows" in refusal(CASES["nouns"].read, "a.xlsx")


def write_ods(gap, last):
    """A table of nouns, then so many empty rows, then a row that ends in the `last` cell."""
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    empty = '<table:table-cell table:number-columns-repeated="1000"/>'
    rows = [(1, "".join(map(cell.format, row))) for row in (("lemma", "gender"), ("hus", "n"))]
    rows += [(gap, empty), (1, empty + (last and cell.format(last)))]
    row = '<table:table-row table:number-rows-repeated="{}">{}</table:table-row>'
    sheet = f'<table:table table:name="a">{"".join(row.format(*r) for r in rows)}</table:table>'
    with zipfile.ZipFile("a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f"<office:spreadsheet>{sheet}</office:spreadsheet>")


def test_an_ods_sheet_is_measured_before_it_is_loaded(monkeypatch):
    write_ods(10**6, "")
    assert read_nouns("a.ods").lemmas == ("hus",)
    write_ods(10**5, "stray")
    monkeypatch.delattr(spreadsheets, "CalamineWorkbook")
    assert "spans 100,003 rows and 1,001 columns" in refusal(read_nouns, "a.ods")


@pytest.mark.parametrize(("context", "candidates"), [(1, 10_000), (10_000, 2)])
def test_too_many_sentences_in_a_problem(context, candidates):
    counts = {"Sent": context, "Answer": candidates, "Answer_value": candidates}
    header = [f"{role}_{i + 1}" for role, count in counts.items() for i in range(count)]
    Path("a.csv").write_text(as_csv([header, ["0"] * len(header)]))
    assert "more than the limit of 256" in refusal(CASES["problems"].read, "a.csv")


def test_binary_vectors_without_a_word():
    name = sparse("a.bin", 3 * 2**30, b"1 2\n")
    assert "longer than the limit" in refusal(lambda path: load_vectors(path, ["a"]), name)


def test_an_endless_page(monkeypatch):
    monkeypatch.setattr(corpus, "_LONGEST_PAGE", 1000)
    Path("a.xml").write_text("<mediawiki><page>" + "word\n" * 1000)
    with pytest.raises(InputError, match="line 197: a page is longer than the limit"):
        list(corpus.read_corpus(Path("a.xml")))


@pytest.mark.parametrize(("reader", "text"), [("JSON arrays", "["), ("definition", "a = [")])
def test_endless_nesting(reader, text):
    with pytest.raises(InputError, match="not valid"):
        CASES[reader].result(text + "[" * 100_000)
