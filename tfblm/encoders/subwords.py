"""Which tokens stand for a word, and how much of a long sentence is read with it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from tfblm.encoders.protocol import SUBWORDS, Word
from tfblm.encoders.tokenizer import Tokenizer
from tfblm.errors import require_choice

_SPACE_MARKERS = ("▁", "Ġ")
AT_ONCE = 1024
"""So many texts are tokenized together."""


class Located(NamedTuple):
    """Word `number` is `ids[pieces]`, which is empty if the tokenizer drops it.

    `body` is the sentence without the special tokens that the tokenizer put around it.
    """

    number: int
    ids: list[int]
    body: range
    pieces: range


def locate(tokenizer: Tokenizer, words: Sequence[Word]) -> Iterator[Located]:
    """The tokens that overlap each word. A sentence is tokenized once, for all its words."""
    by_text = defaultdict(list)
    for number, word in enumerate(words):
        by_text[word.text].append(number)
    texts = list(by_text)
    for at in range(0, len(texts), AT_ONCE):
        chunk = texts[at : at + AT_ONCE]
        for text, (ids, offsets, word_ids) in zip(chunk, tokenizer(chunk), strict=True):
            own = [place for place, word_id in enumerate(word_ids) if word_id is not None]
            body = range(own[0], own[-1] + 1) if own else range(0)
            starts, ends = (list(accumulate((offsets[p][i] for p in body), max)) for i in (0, 1))
            for number in by_text[text]:
                word = words[number]
                pieces = body[bisect_right(ends, word.start) : bisect_left(starts, word.end)]
                if all(tokenizer.token(ids[piece]) in _SPACE_MARKERS for piece in pieces):
                    pieces = range(0)
                yield Located(number, ids, body, pieces)


def choose(tokenizer: Tokenizer, word: Located, subword: str) -> range:
    """The pieces to average. One that only marks a space is never the first or the last."""
    require_choice("subword", subword, SUBWORDS)
    if subword == "mean":
        return word.pieces
    order = word.pieces if subword == "first" else reversed(word.pieces)
    piece = next(p for p in order if tokenizer.token(word.ids[p]) not in _SPACE_MARKERS)
    return range(piece, piece + 1)


def window(word: Located, pieces: range, limit: int, causal: bool) -> tuple[int, range]:
    """How many of the body's first tokens to skip, and where `pieces` then are.

    The window has the word near its middle or, for a causal model, near its end. It moves in steps
    of a quarter, so that neighbours share one, and depends on no other word that was asked for.
    """
    spare = len(word.ids) - limit
    if spare <= 0:
        return 0, pieces
    room = len(word.body) - spare
    pieces, step = pieces[:room], max(1, room // 4)
    latest = pieces.start - word.body.start
    earliest = latest + len(pieces) - room
    ideal = earliest + step - 1 if causal else (earliest + latest + step) // 2
    skipped = min(max(ideal // step * step, earliest, 0), latest, spare)
    return skipped, range(pieces.start - skipped, pieces.stop - skipped)


def windowed(word: Located, skipped: int, limit: int) -> list[int]:
    """The ids of that window, between the sentence's special tokens."""
    ids, body = word.ids, word.body
    stop = body.stop + skipped - max(0, len(ids) - limit)
    return ids[: body.start] + ids[body.start + skipped : stop] + ids[body.stop :]
