"""Text files and Wikipedia dumps as a stream of words, in memory that doesn't grow with them."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain, cycle, islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import regex

from tfblm.errors import InputError
from tfblm.io.files import find_files, format_of, read_pieces
from tfblm.io.progress import progress
from tfblm.io.sources import (
    MemoryTable,
    Readable,
    Sources,
    as_readables,
    checksummed,
    expand_folders,
    naming_rows,
    path_of,
)
from tfblm.io.tables import read_table
from tfblm.io.text import normalise

FORMATS = (".txt", ".xml")

# Unlike `re`, `regex` counts combining marks as letters, which Indic scripts need.
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*(?:-[\p{L}\p{N}\p{M}]+)*")
# These may well decode, but their markup would be trained on as words.
_ANNOTATED = (".conllu", ".html", ".json", ".jsonl", ".pdf", ".rtf", ".tar", ".vec", ".xml")
_LONGEST_LINE = 2**16
_LONGEST_PAGE = 2**26
_PILES = 64
# MediaWiki's namespace numbers, and the English names that gensim knows them by.
_LINK_KINDS = {"6": "File", "14": "Category"}


@dataclass(frozen=True)
class Corpus:
    """Files and tables of text. `checksums` has the SHA-256 of each, by name."""

    sources: list[Readable]
    checksums: dict[str, str]

    @property
    def files(self) -> list[Path]:
        return list(map(path_of, self.sources))


def find_corpus(sources: Sources) -> Corpus:
    """Find and hash files, the files in folders, and the `text` column of tables in memory."""
    found = expand_folders(as_readables(sources), corpus_files)
    if not found:
        raise InputError("no corpus given")
    found = [source if isinstance(source, Path) else _text_column(source) for source in found]
    with checksummed(found) as checksums:
        return Corpus(found, checksums)


def corpus_files(path: Path) -> list[Path]:
    return find_files(path, FORMATS)


def _text_column(source: MemoryTable) -> MemoryTable:
    with naming_rows(source):
        table = read_table(source, lambda names: "text" in names, "the column text", "text".__eq__)
        column = table.columns.index("text")
        texts = filter(None, (cells[column] for _, cells in table.rows))
        return replace(source, columns=["text"], rows=[[text] for text in texts])


def tokenise(text: str) -> list[str]:
    """Lower-case words and numbers. An apostrophe ends a word, so that l' can be removed."""
    return _WORD.findall(normalise(text).lower())


def read_corpus(source: Readable) -> Iterator[list[str]]:
    """The words of each paragraph that has any."""
    if isinstance(source, MemoryTable):
        paragraphs = (line for (text,) in source.rows for line in regex.split("[\r\n]", str(text)))
        yield from filter(None, map(tokenise, paragraphs))
        return
    path = source
    pieces = read_pieces(path, _LONGEST_LINE)
    start = list(islice(pieces, 5))
    # Dumps in parts have names such as svwiki.xml-p1p153415.bz2, so the content decides.
    is_dump = "<mediawiki" in "".join(piece for _, piece in start)[:200]
    if not is_dump and format_of(path) in _ANNOTATED:
        raise InputError("a corpus must be plain text or a Wikipedia dump", path)
    lines = (_wiki_lines if is_dump else _lines)(chain(start, pieces), path)
    try:
        yield from filter(None, map(tokenise, lines))
    except ElementTree.ParseError as error:
        raise InputError(f"the dump is damaged or cut short: {error}", path) from None


def prepare_corpus(corpus: Corpus, out: Path) -> None:
    """Write the corpus's words to `out`, a paragraph a line, with the sources mixed evenly.

    gensim starts each thread at its share of the bytes, and stops it after its share of the
    words. Where word length differs between sources, some text would never be trained on. So
    paragraphs are dealt into piles, and the piles joined.

    Raises:
        InputError: If a file no longer has its checksum, under which vectors would be cached.
    """
    # A corpus is known by its contents, whatever its files' names and order.
    by_hash = {corpus.checksums[str(path_of(source))]: source for source in corpus.sources}
    sources = [by_hash[digest] for digest in sorted(by_hash)]
    paths = [out.with_name(f"{out.name}.{pile}") for pile in range(_PILES)]
    with ExitStack() as stack, progress("Reading the corpus", None, "words") as advance:
        piles = cycle([stack.enter_context(path.open("wb")) for path in paths])
        checksums = stack.enter_context(checksummed(sources))
        for source in sources:
            words = None
            for words in read_corpus(source):
                next(piles).write(f"{' '.join(words)}\n".encode())
                advance(len(words))
            if words is None:
                raise InputError("holds no words", path_of(source))
    for name, digest in checksums.items():
        if digest != corpus.checksums[name]:
            raise InputError("changed since the run began; start it again", Path(name))
    with out.open("wb") as joined:
        for path in paths:
            with path.open("rb") as pile:
                shutil.copyfileobj(pile, joined)
            path.unlink()


def _lines(pieces: Iterable[tuple[int, str]], path: Path) -> Iterator[str]:
    """Some corpora are one endless line, which is cut at spaces."""
    rest = ""
    for number, piece in pieces:
        line, rest = rest + piece, ""
        if len(piece) == _LONGEST_LINE and not piece.endswith("\n"):
            if " " not in piece:
                limit = f"more than the limit of {_LONGEST_LINE:,} characters without a space"
                raise InputError(limit, path, number)
            line, _, rest = line.rpartition(" ")
        yield line
    yield rest


def _wiki_lines(pieces: Iterable[tuple[int, str]], path: Path) -> Iterator[str]:
    """The articles' text."""
    from gensim.corpora.wikicorpus import filter_wiki

    links = {}
    for element in _wiki_parts(pieces, path):
        for space in element.iterfind("{*}namespaces/{*}namespace"):
            if english := _LINK_KINDS.get(space.get("key", "")):
                links[f"[[{space.text}:"] = f"[[{english}:"
        if element.findtext("{*}ns") == "0" and element.find("{*}redirect") is None:
            markup = element.findtext("{*}revision[last()]/{*}text", "")
            for local, english in links.items():
                markup = markup.replace(local, english)
            yield from filter_wiki(markup).splitlines()


def _wiki_parts(pieces: Iterable[tuple[int, str]], path: Path) -> Iterator[ElementTree.Element]:
    """<siteinfo> and each <page>. gensim's own reader keeps an element for every page it read."""
    parser: Any = ElementTree.XMLPullParser(("start", "end"))
    opened: list[ElementTree.Element] = []
    held = 0
    for number, piece in pieces:
        if (held := held + len(piece)) > _LONGEST_PAGE:
            limit = f"a page is longer than the limit of {_LONGEST_PAGE:,} characters"
            raise InputError(limit, path, number)
        parser.feed(piece)
        for event, element in parser.read_events():
            if event == "start":
                opened.append(element)
                continue
            opened.pop()
            if len(opened) == 1:
                yield element
                opened[0].remove(element)
                held = 0
    parser.close()
