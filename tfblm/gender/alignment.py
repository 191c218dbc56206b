"""Bringing languages' vectors into one space by orthogonal Procrustes."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from tfblm.backend.arrays import unit
from tfblm.encoders.spellings import bare
from tfblm.errors import InputError
from tfblm.gender.nouns import lemma_key
from tfblm.gender.pairs import read_pairs
from tfblm.io.sources import Readable

_TWICE = "the dictionaries link some languages twice over; give one way to each"
_MOST_PAIRS = 100
"""A word of a third language that would give more pairs than this is too vague to align by."""


@dataclass(frozen=True)
class Dictionary:
    """`pairs` of words in the two `languages`, from `path`, with its sources' `checksums`."""

    languages: tuple[str, str]
    pairs: list[tuple[str, str]]
    path: Path
    checksums: dict[str, str]


@dataclass(frozen=True)
class Alignment:
    """x -> x / |x| @ rotation + shift, with `rotation` (width, width) and `shift` (width,)."""

    rotation: np.ndarray
    shift: np.ndarray

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return unit(vectors) @ self.rotation + self.shift

    def then(self, outer: "Alignment") -> "Alignment":
        return Alignment(self.rotation @ outer.rotation, self.shift @ outer.rotation + outer.shift)


def procrustes(source: np.ndarray, target: np.ndarray) -> Alignment:
    """The rigid motion that best lays `source` on `target`, both (pairs, width)."""
    from scipy.linalg import orthogonal_procrustes

    source, target = unit(source).astype(np.float64), unit(target).astype(np.float64)
    source_centre, target_centre = source.mean(axis=0), target.mean(axis=0)
    rotation, _ = orthogonal_procrustes(source - source_centre, target - target_centre)
    shift = target_centre - source_centre @ rotation
    return Alignment(rotation.astype(np.float32), shift.astype(np.float32))


def read_dictionary(source: Readable) -> list[tuple[str, str]]:
    return list(dict.fromkeys(read_pairs(source)))


def without_nouns(
    pairs: Sequence[tuple[str, str]], left: Collection[str], right: Collection[str]
) -> list[tuple[str, str]]:
    """The pairs in which neither word could take the vector of an evaluated lemma."""
    left, right = set(map(bare, left)), set(map(bare, right))
    return [
        (a, b)
        for a, b in pairs
        if bare(lemma_key(a)) not in left and bare(lemma_key(b)) not in right
    ]


def without_pivots(given: Sequence[Dictionary], languages: Sequence[str]) -> list[Dictionary]:
    """Dictionaries that meet in a language not among `languages` are joined on its words."""
    named = list(dict.fromkeys([*languages, *(name for one in given for name in one.languages)]))
    found = list(given)
    for pivot in named[len(languages) :]:
        meeting = [one for one in found if pivot in one.languages]
        first, *others = sorted(meeting, key=lambda one: min(map(named.index, one.languages)))
        if not others:
            raise InputError(
                f"the dictionary {':'.join(first.languages)} must link two of "
                f"{', '.join(languages)}, or meet another dictionary in {pivot}"
            )
        found = [one for one in found if pivot not in one.languages]
        found += [_joined(first, other, pivot) for other in others]
    return found


def _joined(left: Dictionary, right: Dictionary, pivot: str) -> Dictionary:
    both = (left, right)
    i, j = sides = [one.languages.index(pivot) for one in both]
    languages = left.languages[1 - i], right.languages[1 - j]
    if languages[0] == languages[1]:
        raise InputError(_TWICE)
    lefts, rights = ([_translations(one.pairs, side) for side in (0, 1)] for one in both)
    shared = {(a, b): len(lefts[a].keys() & rights[b]) for a, b in product((0, 1), repeat=2)}
    best = max(shared, key=shared.__getitem__)
    for one, side, likelier in zip(both, sides, best, strict=True):
        if side != likelier and shared[best] > 1.25 * shared[i, j]:
            a, b = one.languages
            raise InputError(f"its first column looks like {b}; give it as {b}:{a}", one.path)
    senses = ((words, rights[j].get(word, [])) for word, words in lefts[i].items())
    pairs = (pair for a, b in senses if len(a) * len(b) <= _MOST_PAIRS for pair in product(a, b))
    path = Path(f"{left.path} with {right.path}")
    return Dictionary(languages, list(dict.fromkeys(pairs)), path, left.checksums | right.checksums)


def _translations(pairs: Sequence[tuple[str, str]], side: int) -> dict[str, list[str]]:
    found = defaultdict(list)
    for pair in pairs:
        found[bare(pair[side])].append(pair[1 - side])
    return found


def route(languages: Sequence[str], links: Collection[tuple[str, str]]) -> dict[str, str]:
    """For each language to be moved, the one it is laid on, which comes earlier or stays put.

    Of the languages that dictionaries link, the first stays put.
    """
    parents: dict[str, str] = {}
    placed: list[str] = []
    for root in languages:
        queue = [] if root in placed else [root]
        for language in queue:
            for a, b in (pair for link in links for pair in (link, link[::-1])):
                if a == language and b not in queue:
                    parents[b] = a
                    queue.append(b)
        placed += queue
    if len(links) > len(parents):
        raise InputError(_TWICE)
    return parents
