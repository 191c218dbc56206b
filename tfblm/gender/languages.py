"""The nouns and vectors of several languages, with the same genders and in one space."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfblm.encoders.word_vectors import load_vectors
from tfblm.errors import InputError
from tfblm.gender.alignment import Alignment, procrustes, read_dictionary, route, without_nouns
from tfblm.gender.nouns import Nouns, read_nouns
from tfblm.gender.task import without_rare_genders
from tfblm.io.files import PathLike, Paths

Dictionaries = Mapping[tuple[str, str], PathLike]


@dataclass(frozen=True)
class Language:
    """`vectors` is (nouns, width). `coverage` is the share of the nouns read that had a vector.

    With an `alignment`, fitted to so many `dictionary_pairs`, the vectors have been through it.
    """

    nouns: Nouns
    vectors: np.ndarray
    coverage: float
    alignment: Alignment | None = None
    dictionary_pairs: int = 0


def load_languages(
    nouns: Mapping[str, Paths],
    vectors: Mapping[str, PathLike],
    dictionaries: Dictionaries,
    gender_map: Mapping[str, str] | None = None,
) -> dict[str, Language]:
    """A language that no dictionary moves keeps its vectors as they are."""
    _check_names(nouns, vectors, dictionaries)
    parents = route(list(nouns), dictionaries)
    read = {name: read_nouns(paths, gender_map) for name, paths in nouns.items()}
    _check_genders({name: without_rare_genders(found) for name, found in read.items()})
    pairs = {
        (a, b): without_nouns(read_dictionary(Path(path)), set(read[a].lemmas), set(read[b].lemmas))
        for (a, b), path in dictionaries.items()
    }

    languages, lookups = {}, {}
    for name, found in read.items():
        # Both columns, so that a dictionary given the wrong way round can be told.
        words = sorted({w for link in pairs if name in link for pair in pairs[link] for w in pair})
        loaded = load_vectors(vectors[name], found.spellings + words)
        table = dict(zip(found.lemmas, loaded.vectors, strict=False))
        listed = loaded.found[: len(found)]
        kept = without_rare_genders(found.keep(listed, "no vector"))
        if not kept:
            raise InputError(
                f"too few to probe: it has {listed.sum()} of the {len(found)} {name} nouns",
                Path(vectors[name]),
            )
        rows = np.stack([table[lemma] for lemma in kept.lemmas])
        languages[name] = Language(kept, rows, float(listed.mean()))
        rest = zip(words, loaded.vectors[len(found) :], strict=True)
        lookups[name] = {word: vector for word, vector in rest if vector.any()}
    _check_genders({name: language.nouns for name, language in languages.items()})
    widths = {name: language.vectors.shape[1] for name, language in languages.items()}
    if len(set(widths.values())) > 1:
        raise InputError(f"the languages' vectors must be equally wide, but are {widths}")

    for name, parent in parents.items():
        link = (name, parent) if (name, parent) in pairs else (parent, name)
        anchors = _anchors(link, pairs[link], lookups, widths[name], Path(dictionaries[link]))
        alignment = procrustes(anchors[name], anchors[parent])
        if outer := languages[parent].alignment:
            alignment = alignment.then(outer)
        old = languages[name]
        languages[name] = Language(
            old.nouns, alignment(old.vectors), old.coverage, alignment, len(anchors[name])
        )
    return languages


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
    nouns: Mapping[str, Paths], vectors: Mapping[str, PathLike], dictionaries: Dictionaries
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
        if a == b or not {a, b} <= set(nouns):
            raise InputError(f"the dictionary {a}:{b} must link two of {', '.join(nouns)}")
    for path in map(Path, vectors.values()):
        if not path.is_file():
            raise InputError("no such file", path)


def _check_genders(nouns: Mapping[str, Nouns]) -> None:
    if len({tuple(found.classes) for found in nouns.values()}) > 1:
        listed = "; ".join(f"{n} has {', '.join(f.classes) or 'too few'}" for n, f in nouns.items())
        raise InputError(
            f"the languages' genders differ: {listed}. Map them onto one set, "
            "as in --map Masc=Com --map Fem=Com"
        )
