"""Text files and Wikipedia dumps as a stream of words, in memory that doesn't grow with them."""

import io
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

import regex

from tfblm.errors import InputError
from tfblm.files import PathLike, decode, find_files, format_of, open_bytes
from tfblm.progress import progress
from tfblm.text import normalise

FORMATS = (".txt", ".xml")

# Unlike `re`, `regex` counts combining marks as letters, which Indic scripts need.
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*(?:-[\p{L}\p{N}\p{M}]+)*")
# These may well decode, but their markup would be trained on as words.
_ANNOTATED = (".conllu", ".html", ".json", ".jsonl", ".pdf", ".rtf", ".tar", ".vec", ".xml")
_LONGEST_LINE = 2**16
_PILES = 64
_NON_ASCII = bytes(range(128, 256))
# MediaWiki's namespace numbers, and the English names that gensim knows them by.
_LINK_KINDS = {"6": "File", "14": "Category"}


def find_corpus(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    files = [file for path in given for file in find_files(Path(path), FORMATS)]
    if not files:
        raise InputError("no corpus given")
    return files


def tokenise(text: str) -> list[str]:
    """Lower-case words and numbers. An apostrophe ends a word, so that l' can be removed."""
    return _WORD.findall(normalise(text).lower())


def read_corpus(path: Path) -> Iterator[list[str]]:
    """The words of each paragraph that has any."""
    with open_bytes(path) as stream:
        # The sample must not end inside a character.
        sample = stream.read(2**20).rstrip(_NON_ASCII)
    start, encoding = decode(sample[: len(sample) // 2 * 2], path)
    # Dumps in parts have names such as svwiki.xml-p1p153415.bz2, so the content decides.
    is_dump = "<mediawiki" in start[:200]
    if not is_dump and format_of(path) in _ANNOTATED:
        raise InputError("a corpus must be plain text or a Wikipedia dump", path)
    try:
        with open_bytes(path) as stream:
            text = io.TextIOWrapper(stream, encoding)
            yield from filter(None, map(tokenise, _wiki_lines(text) if is_dump else _lines(text)))
    except UnicodeError:
        raise InputError(
            f"starts as {encoding} but doesn't go on so; save all of it as UTF-8", path
        ) from None
    except ElementTree.ParseError as error:
        raise InputError(f"the dump is damaged or cut short: {error}", path) from None


def prepare_corpus(files: Sequence[Path], out: Path) -> None:
    """Write the files' words to `out`, a paragraph a line, with the sources mixed evenly.

    gensim starts each thread at its share of the bytes, and stops it after its share of the
    words. Where word length differs between sources, some text would never be trained on. So
    paragraphs are dealt into piles, and the piles joined.
    """
    paths = [out.with_name(f"{out.name}.{pile}") for pile in range(_PILES)]
    with ExitStack() as stack, progress("Reading the corpus", None, "words") as advance:
        piles = cycle([stack.enter_context(path.open("wb")) for path in paths])
        for file in files:
            words = None
            for words in read_corpus(file):
                next(piles).write(f"{' '.join(words)}\n".encode())
                advance(len(words))
            if words is None:
                raise InputError("holds no words", file)
    with out.open("wb") as joined:
        for path in paths:
            with path.open("rb") as pile:
                shutil.copyfileobj(pile, joined)
            path.unlink()


def _lines(text: IO[str]) -> Iterator[str]:
    """Some corpora are one endless line, which is cut at spaces."""
    rest = ""
    while piece := text.readline(_LONGEST_LINE):
        line, rest = rest + piece, ""
        if not piece.endswith("\n") and len(piece) == _LONGEST_LINE and " " in piece:
            line, _, rest = line.rpartition(" ")
        yield line
    yield rest


def _wiki_lines(text: IO[str]) -> Iterator[str]:
    """The articles' text. gensim's own page reader keeps an element for every page it has read."""
    from gensim.corpora.wikicorpus import filter_wiki

    events = ElementTree.iterparse(text, events=("start", "end"))
    _, root = next(events)
    links = {}
    for event, element in events:
        tag = element.tag.rpartition("}")[2] if event == "end" else None
        if tag == "namespace" and element.get("key") in _LINK_KINDS:
            links[f"[[{element.text}:"] = f"[[{_LINK_KINDS[element.get('key')]}:"
        elif tag == "page":
            if element.findtext("{*}ns") == "0" and element.find("{*}redirect") is None:
                markup = element.findtext("{*}revision[last()]/{*}text", "")
                for local, english in links.items():
                    markup = markup.replace(local, english)
                yield from filter_wiki(markup).splitlines()
            root.clear()
