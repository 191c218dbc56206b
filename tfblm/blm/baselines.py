"""What can be scored on a BLM with no model."""

from collections import defaultdict

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from tfblm.blm.problems import PADDING, Problems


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
