"""The vectors of chosen words, from word2vec, fastText, MUSE or GloVe files."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tfblm.encoders import fasttext_model
from tfblm.errors import InputError
from tfblm.files import PathLike, open_bytes
from tfblm.text import normalise

MAX_WIDTH = 2**14
_MAX_LINE = 32 * MAX_WIDTH
_HEADER = re.compile(rb"\s*(\d+)[ \t]+(\d+)\s*")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a]")

Entry = tuple[int, bytes, bytes]
"""A line number (0 in a binary file), a word, and its numbers, not yet parsed."""


@dataclass(frozen=True)
class WordVectors:
    """`vectors` is (words, width) float32, and zero where `found`, (words,), is false."""

    vectors: np.ndarray
    found: np.ndarray


def load_vectors(path: PathLike, words: Sequence[str]) -> WordVectors:
    """Look `words` up in one pass, parsing only their rows.

    A word takes the first row spelled like it or, failing that, the first that differs only in
    letter case. A fastText .bin model makes up a vector from subwords for any word it lacks.
    A row of zeros counts as no vector.
    """
    path = Path(path)
    spellings = [normalise(word) for word in words]
    with open_bytes(path) as stream:
        head = stream.read(4096)
    if head.startswith(fasttext_model.MAGIC):
        vectors = fasttext_model.subword_vectors(path, spellings)
    else:
        vectors = _listed_vectors(path, spellings, binary=bool(_CONTROL.search(head)))
    for row in np.flatnonzero(~np.isfinite(vectors).all(axis=1)).tolist():
        raise InputError(f"the vector of {words[row]!r} holds NaN or infinity", path)
    return WordVectors(vectors, np.any(vectors, axis=1))


def listed_words(path: Path) -> Iterator[str]:
    """The file's words, normalised, in its own order."""
    with open_bytes(path) as stream:
        head = stream.read(4096)
    if head.startswith(fasttext_model.MAGIC):
        yield from map(normalise, fasttext_model.load_model(path).raw_vocab)
        return
    with open_bytes(path) as stream:
        for _, raw, _ in _open(stream, path, binary=bool(_CONTROL.search(head)))[2]:
            yield normalise(raw.decode(errors="replace"))


def _listed_vectors(path: Path, words: list[str], binary: bool) -> np.ndarray:
    wanted = {word.lower() for word in words}
    rows: dict[str, np.ndarray] = {}
    first_of: dict[str, str] = {}
    count = undecodable = 0
    with open_bytes(path) as stream:
        declared, width, entries = _open(stream, path, binary)
        for line, raw, numbers in entries:
            count += 1
            # word2vec cuts long words in the middle of a character, so a few are to be expected.
            word = normalise(raw.decode(errors="replace"))
            undecodable += "\ufffd" in word
            if word.lower() in wanted and word not in rows:
                row = (
                    np.frombuffer(numbers, "<f4") if binary else _parse(numbers, width, path, line)
                )
                if row is not None:
                    rows[word] = row
                    first_of.setdefault(word.lower(), word)
    if declared not in (None, count):
        raise InputError(f"the header says {declared} words, but the file holds {count}", path)
    if count and not binary:
        _parse(numbers, width, path, line)  # A download that broke off ends in a short row.
    if undecodable > count / 100:
        raise InputError(f"{undecodable} of {count} words are not UTF-8; save it as UTF-8", path)
    vectors = np.zeros((len(words), width), np.float32)
    for index, word in enumerate(words):
        if word.lower() in first_of:
            vectors[index] = rows[word if word in rows else first_of[word.lower()]]
    return vectors


def _open(stream: BinaryIO, path: Path, binary: bool) -> tuple[int | None, int, Iterator[Entry]]:
    """The number of words that the header promises, if there is one; the width; the entries."""
    lines = enumerate(iter(lambda: stream.readline(_MAX_LINE), b""), 1)
    number, first = next(((n, line) for n, line in lines if line.strip()), (0, b""))
    first = first.removeprefix(codecs.BOM_UTF8)
    if not binary and b"\r" in first.strip():
        raise InputError("its lines end in CR alone; save it with LF or CRLF", path)
    header = _HEADER.fullmatch(first)
    width = int(header[2]) if header else len(first.split()) - 1
    if not 1 <= width <= MAX_WIDTH or (
        not header and (binary or _parse(first.split(None, 1)[1], width, path, number) is None)
    ):
        raise InputError(
            f"not word vectors. Expected UTF-8 text with a word and up to {MAX_WIDTH} numbers a "
            "line, word2vec binary or fastText .bin; export gensim's own files with "
            "save_word2vec_format",
            path,
        )
    if not header:
        return None, width, _text_entries(chain([(number, first)], lines))
    return int(header[1]), width, _binary_entries(stream, width) if binary else _text_entries(lines)


def _text_entries(lines: Iterator[tuple[int, bytes]]) -> Iterator[Entry]:
    for number, line in lines:
        # Splitting bytes, not text, leaves U+00A0 and U+2009 inside their words.
        if parts := line.split(None, 1):
            yield number, parts[0], b"".join(parts[1:])


def _binary_entries(stream: BinaryIO, width: int) -> Iterator[Entry]:
    block, start = b"", 0
    while more := stream.read(2**20):
        block, start = block[start:] + more, 0
        while 0 <= (gap := block.find(b" ", start)) < len(block) - 4 * width:
            end = gap + 1 + 4 * width
            yield 0, block[start:gap], block[gap + 1 : end]
            start = end


def _parse(numbers: bytes, width: int, path: Path, line: int) -> np.ndarray | None:
    """The row; None if it belongs to a phrase, as in "New York 0.1 0.2"."""
    fields = numbers.split()
    try:
        if len(fields) == width:
            with np.errstate(over="ignore"):
                return np.array(fields, np.float32)
        for field in fields[:1]:
            float(field)
    except ValueError:
        if len(fields) > width:
            return None
        raise InputError(
            f"expected a word and {width} numbers with a decimal point", path, line
        ) from None
    raise InputError(f"{len(fields)} numbers, where the file's vectors have {width}", path, line)
