"""Which of a vocabulary's words stands for a given word.

It is the one spelled alike; failing that, the first that differs only in letter case; failing
that, the first that differs also in marks which writers are free to leave out.
"""

import re
from collections.abc import Callable, Collection, Iterable

from tfblm.io.text import normalise

# The patterns go into exported graphs too, so they keep to what both `re` and RE2 read.
VOWEL_MARKS = (
    # Hebrew points and accents; Arabic short vowels, tatweel and Quranic signs; Syriac points.
    # Hamza and madda make other letters, and stay.
    (
        "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"
        "\u0610-\u061a\u0640\u064b-\u0652\u0656-\u0658\u0670\u06d6-\u06ed\u0730-\u074a]",
        "",
    ),
    ("\u0671", "\u0627"),  # Alef wasla, which is a plain alef in text without vowels.
    ("([\u0400-\u04ff])[\u0300\u0301]", r"\1"),  # Stress, as Russian dictionaries mark it.
)
JOINERS = "\u200c\u200d"
LAYOUT_MARKS = "\u061c\u180e\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069"
"""Unseen characters that steer the direction of writing and the breaking of lines."""
OPTIONAL_MARKS = ((f"[{JOINERS}{LAYOUT_MARKS}\u034f]", ""), *VOWEL_MARKS)

_ANY_MARK = re.compile("|".join(pattern for pattern, _ in OPTIONAL_MARKS))


def without(marks: Iterable[tuple[str, str]], word: str) -> str:
    if not word.isascii() and _ANY_MARK.search(word):
        for pattern, replacement in marks:
            word = re.sub(pattern, replacement, word)
    return word


def bare(word: str) -> str:
    """A normalised word in lower case and without optional marks, unless it is nothing else."""
    return without(OPTIONAL_MARKS, word.lower()) or word


KEYS: tuple[Callable[[str], str], ...] = (str, str.lower, bare)
"""What two normalised words may have in common, from the closest likeness down."""


def plainest_first(written: Iterable[str]) -> list[str]:
    """Words with a stray space or soft hyphen go last, and before them those with marks."""
    return sorted(written, key=lambda w: (w != normalise(w), w != without(OPTIONAL_MARKS, w)))


def closest(words: Collection[str], vocabulary: Iterable[str]) -> dict[str, str]:
    """For each of the normalised `words` that has one, the vocabulary's word as it is written."""
    wanted = set(map(bare, words))
    alike = plainest_first(w for w in vocabulary if bare(normalise(w)) in wanted)[::-1]
    found: dict[str, str] = {}
    for key in reversed(KEYS):
        first = {key(normalise(written)): written for written in alike}
        found |= {word: first[key(word)] for word in words if key(word) in first}
    return found
