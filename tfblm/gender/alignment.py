"""Bringing languages' vectors into one space by orthogonal Procrustes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from tfblm.errors import InputError
from tfblm.gender.nouns import lemma_key
from tfblm.gender.pairs import read_pairs
from tfblm.io.sources import Readable


@dataclass(frozen=True)
class Alignment:
    """x -> x / |x| @ rotation + shift, with `rotation` (width, width) and `shift` (width,)."""

    rotation: np.ndarray
    shift: np.ndarray

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return unit(vectors) @ self.rotation + self.shift

    def then(self, outer: "Alignment") -> "Alignment":
        return Alignment(self.rotation @ outer.rotation, self.shift @ outer.rotation + outer.shift)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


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
    """The pairs in which neither word is one of its language's evaluated lemmas."""
    return [(a, b) for a, b in pairs if lemma_key(a) not in left and lemma_key(b) not in right]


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
        raise InputError("the dictionaries link some languages twice over; give one way to each")
    return parents
