"""Phrase tables: a lexical family a row, a phrase a column."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from tfblm.blm.generator.phenomenon import Phenomenon
from tfblm.blm.generator.spelling import WORD, Spelling
from tfblm.errors import InputError
from tfblm.io.sources import Readable, path_of
from tfblm.io.tables import column_name, read_table
from tfblm.io.text import normalise

SHIPPED = Path(__file__).with_name("lexicons")

Phrases = Mapping[str, str]
"""The name of a phrase in the templates, such as Subj_pl -> its words."""


@dataclass(frozen=True)
class Family:
    number: int
    """Its place in the table, from 1."""
    line: int
    phrases: Phrases
    variants: tuple[Phrases, ...]
    """`phrases` again, each time with one noun replaced."""


def shipped_lexicons(phenomenon: str) -> dict[str, Path]:
    """Language -> file."""
    named = ((path.stem.rpartition("-"), path) for path in sorted(SHIPPED.glob("*.csv")))
    return {language: path for (name, _, language), path in named if name == phenomenon}


def read_lexicon(
    source: Readable, phenomenon: Phenomenon, needed: Collection[str], spelling: Spelling
) -> list[Family]:
    """The `needed` phrases of each row. A cell may list alternatives, as "a vase|a pot"."""
    path = path_of(source)
    names = {phrase: aliases for phrase, aliases in phenomenon.phrases.items() if phrase in needed}

    def locate(columns: list[str]) -> dict[str, int]:
        """Phrase -> its column. Of several names, the first wins."""
        return {
            phrase: columns.index(name)
            for phrase, aliases in names.items()
            for name in map(column_name, reversed(aliases))
            if name in columns
        }

    table = read_table(
        source,
        lambda columns: 2 * len(locate(columns)) >= len(names),
        "the columns " + ", ".join(name for aliases in names.values() for name in aliases[:1]),
        lambda column: locate([column]),
    )
    places = locate(table.columns)
    for phrase, aliases in names.items():
        if phrase not in places:
            raise InputError(f"no column {' or '.join(aliases)}", path, table.header_line)

    rows = [
        (line, {p: normalise(cells[i]) for p, i in places.items()}) for line, cells in table.rows
    ]
    if not rows:
        raise InputError("no rows below the header", path)
    common = spelling.determiners.union(
        word for _, row in rows for cell in row.values() for word in WORD.findall(cell)
    )
    families = []
    for number, (line, row) in enumerate(rows, 1):
        choices = {
            phrase: [_mid_sentence(text.strip(), common) for text in cell.split("|")]
            for phrase, cell in row.items()
        }
        for phrase, texts in choices.items():
            if not all(texts):
                raise InputError(f"{names[phrase][0]} has an empty phrase", path, line)
            if len(texts) > 1 and not any(phrase in noun for noun in phenomenon.nouns):
                raise InputError(f"{names[phrase][0]} is no noun: it takes one phrase", path, line)
        phrases = {phrase: texts[0] for phrase, texts in choices.items()}
        variants = []
        for noun in phenomenon.nouns:
            group = [phrase for phrase in noun if phrase in names]
            if len({len(choices[phrase]) for phrase in group}) > 1:
                columns = ", ".join(names[phrase][0] for phrase in group)
                raise InputError(f"{columns} must list as many alternatives each", path, line)
            for swapped in zip(*(choices[phrase][1:] for phrase in group), strict=True):
                variants.append(phrases | dict(zip(group, swapped, strict=True)))
        families.append(Family(number, line, phrases, tuple(variants)))
    return families


def _mid_sentence(text: str, common: Collection[str]) -> str:
    """Drop the capital of "The vase", and keep that of "John", which is never seen without."""
    first = WORD.match(text)
    if first and first[0].lower() in common:
        return first[0].lower() + text[first.end() :]
    return text
