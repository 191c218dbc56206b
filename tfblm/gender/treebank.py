"""The nouns of a CoNLL-U file, each in its sentence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from conllu.parser import parse_dict_value

from tfblm.encoders.protocol import Word
from tfblm.errors import InputError
from tfblm.io.files import read_lines
from tfblm.io.text import normalise

FORMATS = (".conllu", ".conll")

_ID, _FORM, _LEMMA, _UPOS, _FEATS, _MISC = 0, 1, 2, 3, 5, 9
_NUMBER = re.compile(r"[1-9]\d{0,8}(-\d{1,9})?")
_EMPTY_NODE = re.compile(r"\d+\.\d+")


@dataclass(frozen=True)
class Occurrence:
    """A word tagged NOUN. `sentence` holds the ten columns of each row, and `row` says which."""

    sentence: Sequence[Sequence[str]]
    row: int

    @property
    def lemma(self) -> str:
        return self.sentence[self.row][_LEMMA]

    @property
    def features(self) -> dict[str, str | None]:
        return parse_dict_value(self.sentence[self.row][_FEATS]) or {}

    def word(self) -> Word:
        """The noun in the sentence as it was written: "au", where the treebank has "à le"."""
        tokens: list[str] = []
        text = ""
        last_in_range = 0
        for row, columns in enumerate(self.sentence):
            form = normalise(columns[_FORM]) or "_"
            first, _, last = columns[_ID].partition("-")
            if int(first) > last_in_range:
                written, offset = form, len(text)
                text += form if "SpaceAfter=No" in columns[_MISC] else form + " "
            if last:
                last_in_range = int(last)
                continue
            if row == self.row:
                # A part of a contraction that isn't spelled out in it stands for the whole.
                within = written.find(form)
                start = offset + max(within, 0)
                position, end = len(tokens), start + len(form if within >= 0 else written)
            tokens.append(form)
        return Word(tuple(tokens), position, text.rstrip(), start, end)


def read_occurrences(path: Path) -> Iterator[Occurrence]:
    for sentence in _sentences(path):
        for row, columns in enumerate(sentence):
            if columns[_UPOS].upper() == "NOUN" and columns[_ID].isdecimal():
                yield Occurrence(sentence, row)


def _sentences(path: Path) -> Iterator[list[list[str]]]:
    """Words and range rows. Empty nodes (8.1) copy a word that was left unsaid, so they go."""
    # conllu.parse would parse every column of every word, and its errors name no line.
    sentence: list[list[str]] = []
    for number, line in read_lines(path):
        line = line.strip("\ufeff \t\n")
        if not line or line.startswith("#"):
            continue
        columns = line.split("\t")
        if len(columns) != 10:
            raise InputError(
                f"CoNLL-U has 10 tab-separated columns, but this line has {len(columns)}",
                path,
                number,
            )
        if not _NUMBER.fullmatch(columns[_ID]):
            if _EMPTY_NODE.fullmatch(columns[_ID]):
                continue
            raise InputError(f"{columns[_ID]!r} is not a word number", path, number)
        first = columns[_ID].partition("-")[0]
        # Numbers, not blank lines, end a sentence: files joined end to end may lack the line.
        if first == "1" and sentence and not sentence[-1][_ID].startswith("1-"):
            yield sentence
            sentence = []
        sentence.append(columns)
    yield sentence
