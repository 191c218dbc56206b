"""Vectors that know a text's letters and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfblm.backend.arrays import new_table
from tfblm.evaluation.vectors import Vectors

_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class SpellingVectors(Vectors):
    """Each text's runs of 1 to 5 characters, hashed into `width` dimensions. None gives zeros."""

    texts: Sequence[str | None]
    width: int

    @property
    def identity(self) -> object:
        return "character n-grams", self.width

    def table(self) -> np.ndarray:
        from sklearn.feature_extraction.text import HashingVectorizer

        grams = HashingVectorizer(analyzer="char", ngram_range=(1, 5), n_features=self.width)
        table = new_table(len(self.texts), self.width)
        rows = [row for row, text in enumerate(self.texts) if text]
        for part in (rows[start : start + _AT_ONCE] for start in range(0, len(rows), _AT_ONCE)):
            # Of about the size of a transformer's, for which the probes' learning rates are set.
            unit = grams.transform([f" {self.texts[row]} " for row in part]).toarray()
            table[part] = unit * self.width**0.5 / 2
        return table
