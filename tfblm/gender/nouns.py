"""Distinct nouns and their genders, from treebanks or tables."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, compress
from pathlib import Path

from tfblm.errors import InputError
from tfblm.gender.pairs import read_pairs
from tfblm.io import tables
from tfblm.io.files import format_of
from tfblm.io.options import checks_arguments
from tfblm.io.sources import Readable, Sources, as_readables, checksummed, expand_folders, path_of
from tfblm.io.text import normalise
from tfblm.results.base import Block, Result, Row
from tfblm.results.nouns import NounCounts
from tfblm.words import treebank
from tfblm.words.treebank import Occurrence

_SPELLINGS = {
    "Masc": ("m", "masculine"),
    "Fem": ("f", "feminine"),
    "Neut": ("n", "neuter", "neutrum"),
    "Com": ("c", "u", "common", "uter", "utrum"),
    "": ("_", "-", "?", "na", "n/a", "#n/a", "nan", "null"),
}
_GENDERS = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}
_LEMMA_COLUMNS = ("lemma", "noun", "word")
_PLURAL_CLASSES = {f"Bantu{number}" for number in (2, 4, 6, 8, 10)}

_Entry = tuple[str, str, Occurrence | None]
"""A lemma and a gender as written, and the treebank's word that has them."""


@dataclass(frozen=True)
class Nouns(Result):
    """Distinct lemmas in alphabetical order, each with its one gender.

    `dropped` counts distinct lemmas by the reason they were left out. `occurrences` lists, for
    each lemma, the treebank words marked with that gender; a table gives none. `checksums` has
    the SHA-256 of each of the `files`, as it was when read. `compounds` has the lemmas that were
    written with "_" between their parts, in that spelling, and `inner_capitals` those written
    like GmbH.
    """

    lemmas: tuple[str, ...] = field(repr=False)
    genders: tuple[str, ...] = field(repr=False)
    occurrences: tuple[Sequence[Occurrence], ...] = field(repr=False)
    dropped: dict[str, int]
    files: tuple[Path, ...]
    capitalised: bool = False
    checksums: dict[str, str] = field(default_factory=dict, repr=False)
    compounds: dict[str, str] = field(default_factory=dict, repr=False)
    inner_capitals: dict[str, str] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.lemmas)

    @property
    def spellings(self) -> list[str]:
        """The lemmas as text has them: with a capital where most nouns have one, as in German."""
        usual = str.capitalize if self.capitalised else str
        return [self.inner_capitals.get(lemma) or usual(lemma) for lemma in self.lemmas]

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

    A treebank that marks NounClass in place of Gender gives each noun the class of its singular.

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

    with checksummed(sources) as checksums:
        entries = _with_noun_classes(list(chain.from_iterable(map(_entries, sources))))

    marked: dict[str, set[str]] = defaultdict(set)
    occurrences: dict[str, list[Occurrence]] = defaultdict(list)
    unsure: set[str] = set()
    unnamed: set[str | int] = set()
    spelled = Counter(written for written, _, _ in entries)
    keys = {written: lemma_key(written) for written in spelled}
    for number, (written, value, word) in enumerate(entries):
        has_text = word is not None and word.form != "_"
        if not (lemma := keys[written]):
            # A form can't stand in: a noun's singular and plural would fall in different folds.
            unnamed.add(word.form.lower() if word and has_text else number)
            continue
        named = {renamed.get(name, name) for name in _genders_in(value)} - {""}
        seen = marked[lemma]
        if len(named) > 1:
            unsure.add(lemma)
        elif named:
            seen |= named
            if word and has_text:
                occurrences[lemma].append(word)

    dropped = +Counter({"no lemma": len(unnamed)})
    genders = {}
    for lemma, seen in sorted(marked.items()):
        if lemma in unsure:
            dropped["several genders"] += 1
        elif len(seen) != 1:
            dropped["conflicting genders" if seen else "no gender"] += 1
        else:
            (genders[lemma],) = seen
    if not genders:
        raise _no_nouns(", ".join(str(path_of(source)) for source in given), entries, dropped)
    capitalised, inner_capitals = _capitals(spelled)
    return Nouns(
        tuple(genders),
        tuple(genders.values()),
        tuple(occurrences[lemma] for lemma in genders),
        dict(dropped),
        tuple(map(path_of, sources)),
        capitalised,
        checksums,
        {keys[written]: normalise(written).lower() for written in spelled if "_" in written},
        inner_capitals,
    )


def _no_nouns(names: str, entries: Sequence[_Entry], dropped: Mapping[str, int]) -> InputError:
    if list(dropped) != ["no lemma"]:
        why = "".join(f"; {reason}: {count}" for reason, count in dropped.items())
        return InputError(f"no noun with one gender in {names}{why}")
    count = dropped["no lemma"]
    if all(word and word.form == "_" for _, _, word in entries):
        return InputError(
            f"{names}: the treebank has no text; its {count} nouns have _ for form and lemma. "
            "Where a licence withholds the words, its README says how to add them"
        )
    return InputError(
        f"{names}: its {count} nouns have no lemma; fill the lemmas in, since they keep a noun's "
        "forms in one fold"
    )


def _capitals(spelled: Counter[str]) -> tuple[bool, dict[str, str]]:
    """Whether most nouns begin with a capital; and the lemmas mostly written with one inside."""

    def most(test: Callable[[str], bool]) -> bool:
        return 2 * sum(n for written, n in spelled.items() if test(written)) > spelled.total()

    if most(str.isupper):  # A list typed in capitals says nothing of how text has its nouns.
        return False, {}
    usual = (normalise(written.replace("_", "")) for written, _ in reversed(spelled.most_common()))
    commonest = {written.lower(): written for written in usual}
    inner = {lemma: w for lemma, w in commonest.items() if w[1:] != w[1:].lower()}
    return most(lambda written: written[:1].isupper()), inner


def noun_files(path: Path) -> list[Path]:
    """Beside a UD treebank's files may lie tables of sources or speakers, which are passed over."""
    found = treebank.treebank_files(path, (*treebank.FORMATS, *tables.FORMATS))
    treebanks = {file.parent for file in found if "-ud-" in file.name and _is_treebank(file)}
    return [f for f in found if _is_treebank(f) or f.parent not in treebanks or _lists_nouns(f)]


def _is_treebank(file: Path) -> bool:
    return format_of(file) in treebank.FORMATS


def _lists_nouns(table: Path) -> bool:
    try:
        _table_entries(table)
    except tables.NoHeader:
        return False
    return True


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


def _entries(source: Readable) -> Iterator[_Entry]:
    if isinstance(source, Path) and _is_treebank(source):
        for sentence in treebank.read_sentences(source):
            nouns = (word for word in sentence.words if word.upos == "NOUN")
            yield from ((noun.lemma, noun.features.get("Gender", ""), noun) for noun in nouns)
    else:
        yield from ((lemma, gender, None) for lemma, gender in _table_entries(source))


def _with_noun_classes(entries: list[_Entry]) -> list[_Entry]:
    """Classes in place of genders, if more of the treebanks' nouns have one.

    A plural has a class of its own. It counts only for a noun that has no singular, as the lemma
    shows by being that plural.
    """
    words = [word for _, _, word in entries if word]
    if sum(("NounClass" in w.features) - ("Gender" in w.features) for w in words) <= 0:
        return entries

    def is_plural(word: Occurrence) -> bool:
        by_class = "Plur" if word.features.get("NounClass") in _PLURAL_CLASSES else "Sing"
        return word.features.get("Number", by_class) == "Plur"

    singular = {lemma_key(w.lemma) for w in words if "NounClass" in w.features and not is_plural(w)}

    def noun_class(word: Occurrence) -> str:
        lemma = lemma_key(word.lemma)
        inflected = is_plural(word) and (lemma in singular or lemma != lemma_key(word.form))
        return "" if inflected else word.features.get("NounClass", "")

    return [(lemma, noun_class(word) if word else value, word) for lemma, value, word in entries]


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
