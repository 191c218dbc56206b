"""The nouns and vectors of several languages, with the same genders and in one space."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from tfblm.encoders.word_vectors import WordVectors, load_vectors, vectors_checksum
from tfblm.errors import InputError, prefixed
from tfblm.gender.alignment import (
    Alignment,
    Dictionary,
    procrustes,
    read_dictionary,
    route,
    without_nouns,
    without_pivots,
)
from tfblm.gender.nouns import Nouns, read_nouns
from tfblm.gender.task import without_rare_genders
from tfblm.io.sources import (
    DictionarySource,
    Sources,
    WordVectorSource,
    as_readable,
    checksummed,
    is_path,
    labelled,
    path_of,
    source_name,
)

Dictionaries = Mapping[tuple[str, str], DictionarySource]


@dataclass(frozen=True)
class Language:
    """`vectors` is (nouns, width). `coverage` is the share of the nouns read that had a vector.

    With an `alignment`, fitted to so many `dictionary_pairs`, the vectors have been through it.
    `checksums` has the SHA-256 of the nouns' sources, of the vectors (under `vectors_name`) and of
    the dictionaries that moved them. Among several languages, data in memory is named for its own,
    as <mapping sv> or <list sv:da>, so their checksums can be merged.
    """

    nouns: Nouns
    vectors: np.ndarray
    coverage: float
    alignment: Alignment | None = None
    dictionary_pairs: int = 0
    vectors_name: str = ""
    checksums: dict[str, str] = field(default_factory=dict)


def load_languages(
    nouns: Mapping[str, Sources | Nouns],
    vectors: Mapping[str, WordVectorSource],
    dictionaries: Dictionaries,
    gender_map: Mapping[str, str] | None = None,
) -> dict[str, Language]:
    """A language that no dictionary moves keeps its vectors as they are."""
    _check_names(nouns, vectors, dictionaries)
    given = [_read_dictionary(link, source) for link, source in dictionaries.items()]
    direct = without_pivots(given, list(nouns))
    parents = route(list(nouns), [one.languages for one in direct])
    linked = {one.languages: one for one in direct}
    labels = {name: name if len(nouns) > 1 else "" for name in nouns}
    read = {name: _labelled(read_nouns(nouns[name], gender_map), labels[name]) for name in nouns}
    _check_genders({name: without_rare_genders(found) for name, found in read.items()})
    pairs = {
        (a, b): without_nouns(one.pairs, read[a].lemmas, read[b].lemmas)
        for (a, b), one in linked.items()
    }

    languages, lookups = {}, {}
    for name, found in read.items():
        # Both columns, so that a dictionary given the wrong way round can be told.
        words = sorted({w for link in pairs if name in link for pair in pairs[link] for w in pair})
        key = labelled(str(Path(source_name(vectors[name]))), labels[name])
        loaded, checksum = _hashed_vectors(vectors[name], found.spellings + words, name)
        table = dict(zip(found.lemmas, loaded.vectors, strict=False))
        listed = loaded.found[: len(found)]
        kept = without_rare_genders(found.keep(listed, "no vector"))
        if not kept:
            raise InputError(
                f"too few to probe: it has {listed.sum()} of the {len(found)} {name} nouns",
                Path(key),
            )
        rows = np.stack([table[lemma] for lemma in kept.lemmas])
        checksums = kept.checksums | {key: checksum}
        languages[name] = Language(kept, rows, float(listed.mean()), None, 0, key, checksums)
        rest = zip(words, loaded.vectors[len(found) :], strict=True)
        lookups[name] = {word: vector for word, vector in rest if vector.any()}
    _check_genders({name: language.nouns for name, language in languages.items()})
    widths = {name: language.vectors.shape[1] for name, language in languages.items()}
    if len(set(widths.values())) > 1:
        raise InputError(f"the languages' vectors must be equally wide, but are {widths}")

    for name, parent in parents.items():
        link = (name, parent) if (name, parent) in pairs else (parent, name)
        anchors = _anchors(link, pairs[link], lookups, widths[name], linked[link].path)
        alignment = procrustes(anchors[name], anchors[parent])
        if outer := languages[parent].alignment:
            alignment = alignment.then(outer)
        old = languages[name]
        languages[name] = replace(
            old,
            vectors=alignment(old.vectors),
            alignment=alignment,
            dictionary_pairs=len(anchors[name]),
            checksums=old.checksums | linked[link].checksums,
        )
    return languages


def _read_dictionary(link: tuple[str, str], given: DictionarySource) -> Dictionary:
    source = as_readable(given, ":".join(link))
    with checksummed([source]) as checksums:
        pairs = read_dictionary(source)
    return Dictionary(link, pairs, path_of(source), checksums)


def _labelled(nouns: Nouns, label: str) -> Nouns:
    files = tuple(Path(labelled(str(file), label)) for file in nouns.files)
    checksums = {labelled(name, label): digest for name, digest in nouns.checksums.items()}
    return replace(nouns, files=files, checksums=checksums)


def _hashed_vectors(
    source: WordVectorSource, words: list[str], language: str
) -> tuple[WordVectors, str]:
    if not is_path(source):
        with prefixed(language):
            return load_vectors(source, words), vectors_checksum(source)
    with checksummed([Path(source)]) as checksums:
        loaded = load_vectors(source, words)
    return loaded, checksums[str(Path(source))]


def _anchors(
    link: tuple[str, str],
    pairs: list[tuple[str, str]],
    lookups: Mapping[str, Mapping[str, np.ndarray]],
    width: int,
    path: Path,
) -> dict[str, np.ndarray]:
    """For both languages, the (pairs, width) vectors of the translations that both have."""
    left, right = (lookups[name] for name in link)
    usable = [(left[a], right[b]) for a, b in pairs if a in left and b in right]
    if sum(b in left and a in right for a, b in pairs) > 1.25 * len(usable):
        raise InputError(
            f"its first column looks like {link[1]}; give it as {link[1]}:{link[0]}", path
        )
    if len(usable) < width:
        raise InputError(
            f"{len(usable)} of its pairs have vectors and hold no evaluated noun; "
            f"a rotation in {width} dimensions needs at least {width}",
            path,
        )
    return {name: np.stack([pair[side] for pair in usable]) for side, name in enumerate(link)}


def _check_names(
    nouns: Collection[str], vectors: Mapping[str, WordVectorSource], dictionaries: Dictionaries
) -> None:
    if not nouns or set(nouns) != set(vectors):
        raise InputError(
            f"each language needs both nouns and vectors; there are nouns for {list(nouns)} "
            f"and vectors for {list(vectors)}"
        )
    for name in nouns:
        # It becomes a file's name in the run folder.
        if not re.fullmatch(r"\w[\w.-]{0,39}", name):
            raise InputError(f"name a language with letters, digits and hyphens, not {name!r}")
    for a, b in dictionaries:
        if a == b:
            raise InputError(f"the dictionary {a}:{b} must link two of {', '.join(nouns)}")
    for path in (Path(source) for source in vectors.values() if is_path(source)):
        if not path.is_file():
            raise InputError("no such file", path)


def _check_genders(nouns: Mapping[str, Nouns]) -> None:
    if len({tuple(found.classes) for found in nouns.values()}) > 1:
        listed = "; ".join(f"{n} has {', '.join(f.classes) or 'too few'}" for n, f in nouns.items())
        raise InputError(
            f"the languages' genders differ: {listed}. Map them onto one set, "
            "as in --map Masc=Com --map Fem=Com"
        )
