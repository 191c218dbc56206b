"""Distinct nouns and their genders, from treebanks or tables."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, compress
from pathlib import Path

from tfblm.errors import InputError
from tfblm.gender import treebank
from tfblm.gender.pairs import read_pairs
from tfblm.gender.treebank import Occurrence
from tfblm.io import tables
from tfblm.io.files import find_files, format_of
from tfblm.io.options import checks_arguments
from tfblm.io.sources import Readable, Sources, as_readables, checksummed, expand_folders, path_of
from tfblm.io.text import normalise
from tfblm.results.base import Block, Result, Row
from tfblm.results.nouns import NounCounts

_SPELLINGS = {
    "Masc": ("m", "masculine"),
    "Fem": ("f", "feminine"),
    "Neut": ("n", "neuter", "neutrum"),
    "Com": ("c", "u", "common", "uter", "utrum"),
    "": ("_", "-", "?", "na", "n/a", "#n/a", "nan", "null"),
}
_GENDERS = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}
_LEMMA_COLUMNS = ("lemma", "noun", "word")


@dataclass(frozen=True)
class Nouns(Result):
    """Distinct lemmas in alphabetical order, each with its one gender.

    `dropped` counts distinct lemmas by the reason they were left out. `occurrences` lists, for
    each lemma, the treebank words marked with that gender; a table gives none. `checksums` has
    the SHA-256 of each of the `files`, as it was when read. `compounds` has the lemmas that were
    written with "_" between their parts, in that spelling.
    """

    lemmas: tuple[str, ...] = field(repr=False)
    genders: tuple[str, ...] = field(repr=False)
    occurrences: tuple[Sequence[Occurrence], ...] = field(repr=False)
    dropped: dict[str, int]
    files: tuple[Path, ...]
    capitalised: bool = False
    checksums: dict[str, str] = field(default_factory=dict, repr=False)
    compounds: dict[str, str] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.lemmas)

    @property
    def spellings(self) -> list[str]:
        """The lemmas as text has them: with a capital where most nouns have one, as in German."""
        return [lemma.capitalize() if self.capitalised else lemma for lemma in self.lemmas]

    @property
    def classes(self) -> dict[str, int]:
        return dict(sorted(Counter(self.genders).items()))

    def keep(self, wanted: Iterable[object], reason: str) -> "Nouns":
        """The nouns for which `wanted` is true. The others are counted under `reason`."""
        kept = list(wanted)
        lemmas = tuple(compress(self.lemmas, kept))
        return replace(
            self,
            lemmas=lemmas,
            genders=tuple(compress(self.genders, kept)),
            occurrences=tuple(compress(self.occurrences, kept)),
            dropped=dict(Counter(self.dropped) + Counter({reason: len(self) - len(lemmas)})),
        )

    def summary(self) -> NounCounts:
        return NounCounts(len(self), self.classes, self.dropped)

    def rows(self) -> Iterator[Row]:
        for lemma, gender, found in zip(self.lemmas, self.genders, self.occurrences, strict=True):
            yield {"lemma": lemma, "gender": gender, "occurrences": len(found)}

    def blocks(self) -> Iterator[Block]:
        return self.summary().blocks()


@checks_arguments
def read_nouns(paths: Sources | Nouns, gender_map: Mapping[str, str] | None = None) -> Nouns:
    """Read one language's nouns, and keep each lemma that has exactly one gender.

    Args:
        paths: One or several CoNLL-U files, tables with the columns `lemma` and `gender` (files,
            DataFrames or lists of dicts) or folders. `Nouns` are returned as they are.
        gender_map: Renames genders before conflicts are judged, as {"Masc": "Com", "Fem": "Com"}.

    Example:
        >>> tfblm.read_nouns([{"lemma": "hus", "gender": "n"}]).genders
        ('Neut',)
    """
    if isinstance(paths, Nouns):
        if gender_map:
            raise InputError("these nouns are read already; give gender_map to read_nouns")
        return paths
    if not (given := as_readables(paths)):
        raise InputError("no nouns given")
    sources = expand_folders(given, noun_files)
    renamed = {gender_name(old): gender_name(new) for old, new in (gender_map or {}).items()}

    marked: dict[str, set[str]] = defaultdict(set)
    occurrences: dict[str, list[Occurrence]] = defaultdict(list)
    unsure: set[str] = set()
    capitals, compounds = 0, {}
    with checksummed(sources) as checksums:
        for written, value, occurrence in chain.from_iterable(map(_entries, sources)):
            lemma = lemma_key(written)
            if "_" in written:
                compounds[lemma] = normalise(written).lower()
            capitals += 1 if written.istitle() else -1
            named = {renamed.get(name, name) for name in _genders_in(value)} - {""}
            seen = marked[lemma]
            if len(named) > 1:
                unsure.add(lemma)
            elif named:
                seen |= named
                if occurrence:
                    occurrences[lemma].append(occurrence)

    dropped: Counter[str] = Counter()
    genders = {}
    for lemma, seen in sorted(marked.items()):
        if not lemma:
            dropped["no lemma"] += 1
        elif lemma in unsure:
            dropped["several genders"] += 1
        elif len(seen) != 1:
            dropped["conflicting genders" if seen else "no gender"] += 1
        else:
            (genders[lemma],) = seen
    if not genders:
        why = "".join(f"; {reason}: {count}" for reason, count in dropped.items())
        names = ", ".join(str(path_of(source)) for source in given)
        raise InputError(f"no noun with one gender in {names}{why}")
    found = tuple(occurrences[lemma] for lemma in genders)
    lemmas, files = tuple(genders), tuple(map(path_of, sources))
    return Nouns(
        lemmas,
        tuple(genders.values()),
        found,
        dict(dropped),
        files,
        capitals > 0,
        checksums,
        compounds,
    )


def noun_files(path: Path) -> list[Path]:
    return find_files(path, (*treebank.FORMATS, *tables.FORMATS))


def lemma_key(word: str) -> str:
    """The spelling under which nouns are compared: lower case, without compound marks."""
    # Dutch treebanks join the parts of a compound with "_".
    return normalise(word.replace("_", "")).lower()


def gender_name(value: str) -> str:
    """The Universal Dependencies name for "m", "NEUTER" and the like. Other labels stay."""
    label = normalise(unicodedata.normalize("NFKC", value)).lower().removesuffix(".")
    return _GENDERS.get(label, label.capitalize())


@lru_cache(256)
def _genders_in(value: str) -> list[str]:
    return [gender_name(part) for part in re.split("[,/;|]", value)] if gender_name(value) else []


def _entries(source: Readable) -> Iterator[tuple[str, str, Occurrence | None]]:
    """Each lemma and gender as written."""
    if isinstance(source, Path) and format_of(source) in treebank.FORMATS:
        for occurrence in treebank.read_occurrences(source):
            yield occurrence.lemma, occurrence.features.get("Gender") or "", occurrence
    else:
        yield from ((lemma, gender, None) for lemma, gender in _table_entries(source))


def _table_entries(source: Readable) -> Iterable[tuple[str, str]]:
    try:
        table = tables.read_table(
            source,
            lambda names: "gender" in names and any(name in names for name in _LEMMA_COLUMNS),
            "a first row that names the columns lemma and gender, or a file named *.conllu",
            _LEMMA_COLUMNS.__contains__,
        )
    except tables.NoHeader:
        # With a known gender in its first row, a table of two columns needs no header.
        with suppress(InputError):
            if gender_name(next(read_pairs(source), ("", ""))[1]) in _SPELLINGS.keys() - {""}:
                return read_pairs(source)
        raise
    lemma = next(table.columns.index(name) for name in _LEMMA_COLUMNS if name in table.columns)
    gender = table.columns.index("gender")
    return ((cells[lemma], cells[gender]) for _, cells in table.rows)
