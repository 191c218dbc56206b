"""What a sentence's words are, and so which texts are the same, in any script."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np
import regex
from icu4py.breakers import WordBreaker
from scipy import sparse

_GAPS = regex.compile(r"[\p{P}\p{Z}`|]+")
_SILENT = regex.compile(r"\p{Cf}|(?<=i)\u0307")


@lru_cache(maxsize=2**16)
def _words_in(run: str) -> tuple[str, ...]:
    # Without the language, Turkish I and İ can only match their small forms if all four are one.
    folded = unicodedata.normalize("NFKC", run).casefold().replace("\u0131", "i")
    pieces = WordBreaker(_GAPS.sub(" ", _SILENT.sub("", folded)), "und")
    return tuple(piece for piece in pieces if not piece.isspace())


def words(text: str) -> list[str]:
    """Without case or punctuation. ICU's dictionaries cut scripts that have no spaces."""
    return list(chain.from_iterable(map(_words_in, text.split()))) or text.split()


def loose(text: str) -> str:
    """Equal for texts that differ only in case, punctuation and spacing."""
    return "".join(words(text))


@dataclass(frozen=True)
class Texts:
    """Each array has a row a text, and a last, empty one that `PADDING` picks.

    `same` numbers the texts by their `loose` form. `spelled` has a character for each word, since
    rapidfuzz compares strings far faster than lists. `counts` has a column for each of the
    `vocabulary`.
    """

    same: np.ndarray
    spelled: np.ndarray
    counts: sparse.csr_array
    vocabulary: list[str]


@lru_cache(maxsize=4)
def analysed(sentences: tuple[str, ...]) -> Texts:
    letters: dict[str, str] = defaultdict(lambda: chr(len(letters)))
    forms: dict[str, int] = {}
    same, spelled = [], []
    for own in map(words, (*sentences, "")):
        same.append(forms.setdefault("".join(own), len(forms)))
        spelled.append("".join(map(letters.__getitem__, own)))
    columns = np.frombuffer("".join(spelled).encode("utf-32-le", "surrogatepass"), "<i4")
    starts = np.cumsum([0, *map(len, spelled)])
    counts = sparse.csr_array(
        (np.ones(len(columns), "float32"), columns.copy(), starts), (len(spelled), len(letters))
    )
    counts.sum_duplicates()
    return Texts(np.array(same), np.array(spelled, object), counts, list(letters))
