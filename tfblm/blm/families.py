"""Which problems share their words, and so must stay on one side of a split."""

import re
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from tfblm.blm.problems import PADDING, Problems

_SHARED_VOCABULARY = 0.6
_COMMON_WORD = 100
"""A word in more groups than this tells no family from another, and would make the search slow."""


@dataclass(frozen=True)
class Groups:
    """A number from 0 for each problem, and the `unit` that the numbers stand for."""

    index: np.ndarray
    unit: str

    @property
    def count(self) -> int:
        return int(self.index.max()) + 1

    @property
    def can_split(self) -> bool:
        """There are enough for three parts, and no group leaves too little for the others."""
        return self.count >= 3 and np.bincount(self.index).max() <= 0.8 * len(self.index)


def find_families(problems: Problems) -> Groups:
    """The `family` column if every file has one; otherwise families found from the text."""
    if (problems.family != "").all():
        return Groups(np.unique(problems.family, return_inverse=True)[1], "families")
    slots = np.hstack([problems.context, problems.candidates])
    return Groups(_related(slots, problems.sentences), "families")


def find_groups(problems: Problems) -> Groups:
    """Families or, where mixed sentences chain them together, the widest answer sets that split."""
    families = find_families(problems)
    if families.can_split or (problems.family != "").all():
        return families
    groups = Groups(_related(problems.candidates, problems.sentences), "answer sets")
    right = problems.candidates[np.arange(len(problems)), problems.answer]
    for key in (right, np.sort(problems.candidates, axis=1)):
        if not groups.can_split:
            groups = Groups(np.unique(key, axis=0, return_inverse=True)[1], "answer sets")
    return groups


def _related(slots: np.ndarray, sentences: tuple[str, ...]) -> np.ndarray:
    """Join rows that share a sentence, then groups that share most of their words.

    The second step finds a family's clause types, which have no sentence in common.
    """
    rows, columns = np.nonzero(slots != PADDING)
    used, sentence = np.unique(slots[rows, columns], return_inverse=True)
    group = _components(rows, len(slots) + sentence, len(slots) + len(used))[: len(slots)]
    count = group.max() + 1
    if count == 1:
        return group

    vocabularies: list[set[str]] = [set() for _ in range(count)]
    owner = np.empty(len(used), int)
    owner[sentence] = group[rows]
    for index, number in zip(used.tolist(), owner.tolist(), strict=True):
        vocabularies[number].update(re.findall(r"\w+", sentences[index].casefold()))
    return _components(*_near_duplicates(vocabularies), count)[group]


def _near_duplicates(vocabularies: list[set[str]]) -> tuple[np.ndarray, np.ndarray]:
    """Pairs in which the second has most of the first's words, the rarer counting for more."""
    ids: dict[str, int] = {}
    words = [ids.setdefault(word, len(ids)) for group in vocabularies for word in sorted(group)]
    starts = np.cumsum([0, *map(len, vocabularies)])
    has = sparse.csr_array((np.ones(len(words)), words, starts), (len(vocabularies), len(ids)))
    spread = has.sum(axis=0)
    weighted = has @ sparse.diags_array(np.log1p(len(vocabularies) / spread))
    telling = spread <= _COMMON_WORD
    weighted, transposed = weighted[:, telling], has[:, telling].T.tocsr()
    needed = _SHARED_VOCABULARY * weighted.sum(axis=1)
    pairs = []
    for start in range(0, len(vocabularies), 1024):
        shared = (weighted[start : start + 1024] @ transposed).tocoo()
        close = shared.data >= needed[start + shared.row]
        pairs.append((start + shared.row[close], shared.col[close]))
    first, second = np.hstack(pairs)
    return first, second


def _components(first: np.ndarray, second: np.ndarray, nodes: int) -> np.ndarray:
    graph = sparse.coo_array((np.ones(len(first), bool), (first, second)), (nodes, nodes))
    return connected_components(graph, directed=False)[1]
