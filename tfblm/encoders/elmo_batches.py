"""Words gathered by sentence, for encoders that read whole tokens."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tfblm.encoders.protocol import Word


@dataclass(frozen=True)
class SentenceBatch:
    """Input word `words[i]` is `sentences[rows[i]][positions[i]]`."""

    sentences: list[tuple[str, ...]]
    words: np.ndarray
    rows: np.ndarray
    positions: np.ndarray


def sentence_batches(words: Sequence[Word], most_tokens: int) -> Iterator[SentenceBatch]:
    """Each distinct sentence once, with others of a like length."""
    wanted = defaultdict(list)
    for index, word in enumerate(words):
        wanted[word.tokens].append((index, word.position))
    distinct = list(wanted)
    for members in by_length(np.array([len(tokens) for tokens in distinct]), most_tokens):
        sentences = [distinct[member] for member in members]
        found = [(i, row, at) for row, tokens in enumerate(sentences) for i, at in wanted[tokens]]
        yield SentenceBatch(sentences, *np.array(found).T)


def by_length(lengths: np.ndarray, most_cells: int) -> Iterator[np.ndarray]:
    """Indices, longest first, in batches that fill at most `most_cells` once padded."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        count = max(1, most_cells // lengths[order[0]])
        yield order[:count]
        order = order[count:]
