"""Text files and Wikipedia as a stream of words, in memory that doesn't grow with them."""

import html
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import cycle, groupby, islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import regex

from tfblm.encoders.spellings import JOINERS, LAYOUT_MARKS
from tfblm.errors import InputError
from tfblm.gender.wikitext import prose
from tfblm.io.files import find_files, format_of, parse_json, read_pieces, unpacked_name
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

# Hebrew's geresh and gershayim, Catalan's middle dot, and the typographic hyphens.
_GERESH, _LINKS = "\u05f3", "\u05f4\u00b7\u2010\u2011"
_LETTER = rf"[\p{{L}}\p{{N}}\p{{M}}{_GERESH}]"
# Unlike `re`, `regex` counts combining marks as letters, which Indic scripts need. At the end of a
# word a joiner is a slip, except after a virama, where it picks a letter's shape.
_WORD = regex.compile(
    rf"[\p{{L}}\p{{N}}]{_LETTER}*(?:(?:[-{_LINKS}]|[{JOINERS}]+){_LETTER}+)*"
    rf"(?:[{JOINERS}](?<=\p{{ccc=Virama}}.))?"
)
_LAYOUT = re.compile(f"[{LAYOUT_MARKS}]")
_SPLIT_IN_FORMAT_1 = re.compile(f"[{_GERESH}{_LINKS}{JOINERS}{LAYOUT_MARKS}]")
_EXTRACT_NAME = re.compile(r"wiki_\d+")
_EXTRACT_TAG = re.compile(r'\s*<doc id="')
_EXTRACT_JSON = re.compile(r'\s*\{\s*"(id|revid|url|title|text)"\s*:')
# These may well decode, but their markup would be trained on as words.
_ANNOTATED = (".conllu", ".html", ".json", ".jsonl", ".pdf", ".rtf", ".tar", ".vec", ".xml")
_LONGEST_LINE = 2**16
_LONGEST_PAGE = 2**26
_PILES = 64
_FILES, _CATEGORIES = "6", "14"
"""MediaWiki's numbers for these namespaces."""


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
    """A folder's text files, dumps and WikiExtractor's files, which are named as wiki_00."""
    found = [f for f in find_files(path) if f == path or format_of(f) in FORMATS or _is_extract(f)]
    if not found:
        raise InputError("the folder has no .txt, .xml or wiki_00 file", path)
    return found


def _is_extract(path: Path) -> bool:
    return bool(_EXTRACT_NAME.fullmatch(unpacked_name(path)))


def _text_column(source: MemoryTable) -> MemoryTable:
    with naming_rows(source):
        table = read_table(source, lambda names: "text" in names, "the column text", "text".__eq__)
        column = table.columns.index("text")
        texts = filter(None, (cells[column] for _, cells in table.rows))
        return replace(source, columns=["text"], rows=[[text] for text in texts])


def tokenise(text: str) -> list[str]:
    """Lower-case words and numbers. An apostrophe ends a word, so that l' can be removed."""
    return _WORD.findall(normalise(text if text.isascii() else _LAYOUT.sub("", text)).lower())


def read_corpus(source: Readable) -> Iterator[list[str]]:
    """The words of each paragraph that has any."""
    if isinstance(source, MemoryTable):
        paragraphs = (line for (text,) in source.rows for line in regex.split("[\r\n]", str(text)))
        yield from filter(None, map(tokenise, paragraphs))
        return
    reader = _reader(source)
    try:
        yield from filter(None, map(tokenise, reader(read_pieces(source, _LONGEST_LINE), source)))
    except ElementTree.ParseError as error:
        raise InputError(f"the dump is damaged or cut short: {error}", source) from None


def _reader(path: Path) -> Callable[[Iterable[tuple[int, str]], Path], Iterator[str]]:
    # Dumps in parts have names such as svwiki.xml-p1p153415.bz2, so the content decides.
    start = "".join(piece for _, piece in islice(read_pieces(path, _LONGEST_LINE), 5))[:200]
    if "<mediawiki" in start:
        return _wiki_lines
    if _EXTRACT_TAG.match(start):
        return _tagged_extract
    if _EXTRACT_JSON.match(start):
        return _json_extract
    if format_of(path) in _ANNOTATED:
        raise InputError("a corpus must be plain text, a Wikipedia dump or WikiExtractor's", path)
    return _lines


def reads_as_in_format_1(source: Readable) -> bool:
    """Whether its words are those that the vectors in a cache of format 1 were trained on."""
    if isinstance(source, MemoryTable):
        texts = (str(text) for (text,) in source.rows)
    elif _reader(source) is _lines:
        texts = (piece for _, piece in read_pieces(source, _LONGEST_LINE))
    else:
        return False
    return not any(map(_SPLIT_IN_FORMAT_1.search, texts))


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
            # Among WikiExtractor's thousands of files, one may have only empty pages.
            if words is None and not _is_extract(path_of(source)):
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


def _tagged_extract(pieces: Iterable[tuple[int, str]], path: Path) -> Iterator[str]:
    """Each article is a <doc> line, its title, its text and </doc>."""
    opening = ""
    for line in _lines(pieces, path):
        is_title = f'title="{line.strip()}"' in opening
        opening = line if _EXTRACT_TAG.match(line) else ""
        if not opening and not is_title:
            yield _extracted(line)


def _json_extract(pieces: Iterable[tuple[int, str]], path: Path) -> Iterator[str]:
    """Each line is an article."""
    for number, parts in groupby(pieces, lambda piece: piece[0]):
        line = "".join(part for _, part in islice(parts, _LONGEST_PAGE // _LONGEST_LINE + 1))
        _require_page(len(line), path, number)
        match parse_json(line, path, number) if line.strip() else {"text": ""}:
            case {"text": str(text)}:
                yield from map(_extracted, text.splitlines())
            case _:
                raise InputError('expected an article with a "text"', path, number)


def _extracted(line: str) -> str:
    """WikiExtractor leaves some tags and magic words in, and escapes them as HTML."""
    return prose(html.unescape(line)) if re.search(r"[&<{\[]|__|://", line) else line


def _require_page(length: int, path: Path, line: int) -> None:
    if length > _LONGEST_PAGE:
        limit = f"a page is longer than the limit of {_LONGEST_PAGE:,} characters"
        raise InputError(limit, path, line)


def _wiki_lines(pieces: Iterable[tuple[int, str]], path: Path) -> Iterator[str]:
    """The articles' text."""
    names: dict[str | None, str] = {}
    for element in _wiki_parts(pieces, path):
        for space in element.iterfind("{*}namespaces/{*}namespace"):
            names[space.get("key")] = space.text or ""
        if element.findtext("{*}ns") == "0" and element.find("{*}redirect") is None:
            markup = element.findtext("{*}revision[last()]/{*}text", "")
            local = names.get(_FILES, "File"), names.get(_CATEGORIES, "Category")
            yield from prose(markup, *local).splitlines()


def _wiki_parts(pieces: Iterable[tuple[int, str]], path: Path) -> Iterator[ElementTree.Element]:
    """<siteinfo> and each <page>. gensim's own reader keeps an element for every page it read."""
    parser: Any = ElementTree.XMLPullParser(("start", "end"))
    opened: list[ElementTree.Element] = []
    held = 0
    for number, piece in pieces:
        _require_page(held := held + len(piece), path, number)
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
