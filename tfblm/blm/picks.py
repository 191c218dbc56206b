"""From candidates' scores to the one picked, and the pickers that need no training."""

from collections import defaultdict

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from tfblm.blm.problems import PADDING, Problems

TIE = 1e-6
"""Scores this close differ by rounding alone."""


def picks(problems: Problems, scores: np.ndarray) -> np.ndarray:
    """Each candidate's share of the pick, (problems, candidates). Ties are split evenly.

    Some releases always put the right answer first, where argmax would give a constant 100%.
    """
    scores = np.where(problems.present, scores, -np.inf)
    best = scores >= scores.max(axis=1, keepdims=True) - TIE
    return best / best.sum(axis=1, keepdims=True)


def credit(problems: Problems, scores: np.ndarray) -> np.ndarray:
    """The right answer's share of each pick, (problems,)."""
    return picks(problems, scores)[np.arange(len(problems)), problems.answer]


def chance(problems: Problems) -> np.ndarray:
    return 1 / problems.present.sum(axis=1)


def answer_only(problems: Problems) -> np.ndarray:
    """Scores that never see the context: minus the word edits to all the other candidates."""
    used, local = np.unique(problems.candidates, return_inverse=True)
    # A character stands for each word, since rapidfuzz compares strings far faster than lists.
    letters: dict[str, str] = defaultdict(lambda: chr(len(letters)))
    words = np.empty(len(used), object)
    for i, row in enumerate(used.tolist()):
        sentence = "" if row == PADDING else problems.sentences[row]
        words[i] = "".join([letters[word] for word in sentence.split()])
    scores, present = np.zeros(local.shape), problems.present
    for a, b in zip(*np.triu_indices(local.shape[1], 1), strict=True):
        edits = cpdist(words[local[:, a]], words[local[:, b]], scorer=Levenshtein.distance)
        scores[:, [a, b]] -= (edits * present[:, b])[:, None]
    return scores


def analogy(problems: Problems, table: np.ndarray) -> np.ndarray:
    """Minus the distance from the last sentence, moved on by the step between the two before it.

    In a matrix whose rows come in pairs, that is "a is to b as c is to the answer".
    """
    a, b, c = (table[column] for column in problems.context[:, -3:].T)
    distances = [
        np.linalg.norm(table[rows] - (c + b - a), axis=1) for rows in problems.candidates.T
    ]
    return -np.stack(distances, axis=1)
