"""`tfblm.io.text.normalise` in TensorFlow's core ops, so that a server needs no op library."""

import sys
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import chain, groupby

from tfblm.backend import tensorflow as tf
from tfblm.io.text import APOSTROPHES, INVISIBLE
from tfblm.serving.archive import Archive


@cache
def every_character() -> str:
    """Less the surrogates, and the ten planes in which Unicode has put nothing."""
    spans = (range(0xD800), range(0xE000, 0x40000), range(0xE0000, sys.maxunicode + 1))
    return "".join(map(chr, chain(*spans)))


def any_of(characters: Iterable[str]) -> str:
    """A character class for RE2."""
    ranges = ""
    for _, run in groupby(enumerate(sorted(map(ord, characters))), lambda pair: pair[1] - pair[0]):
        codes = [code for _, code in run]
        ranges += rf"\x{{{codes[0]:x}}}-\x{{{codes[-1]:x}}}"
    return f"[{ranges}]" if ranges else r"[^\s\S]"


def rewrite(texts: tf.Tensor, table: tf.lookup.StaticHashTable) -> tf.Tensor:
    """Replace each character that is in `table`, whose default is the empty string."""
    characters = tf.strings.unicode_split(texts, "UTF-8")
    found = table.lookup(characters.values)
    rewritten = characters.with_values(tf.where(found == "", characters.values, found))
    return tf.strings.reduce_join(rewritten, axis=1)


class Normaliser:
    """(texts,) to (texts,). The tables are this Python's own Unicode data."""

    def __init__(self, archive: Archive) -> None:
        self._spaces, parts, ranks, pairs = _unicode_data()
        self._parts, self._pairs = archive.table(parts, ""), archive.table(pairs, "")
        self._ranks = archive.table(ranks, 0)

    def __call__(self, texts: tf.Tensor) -> tf.Tensor:
        for pattern, replacement in (
            (INVISIBLE.pattern, ""),
            (APOSTROPHES.pattern, "'"),
            (self._spaces + "+", " "),
        ):
            texts = tf.strings.regex_replace(texts, pattern, replacement)
        # No text has a line break now, and a break composes with nothing: all can go as one.
        lines = tf.strings.reduce_join("\n" + rewrite(tf.strings.strip(texts), self._parts))
        composed = self._compose(self._in_order(tf.strings.unicode_split(lines, "UTF-8")))
        return tf.strings.split(tf.strings.reduce_join(composed), "\n")[1:]

    def _in_order(self, characters: tf.Tensor) -> tf.Tensor:
        """Each letter's accents, sorted by their combining class."""
        ranks = tf.cast(self._ranks.lookup(characters), tf.int64)
        letter = tf.cumsum(tf.cast(ranks == 0, tf.int64))
        return tf.gather(characters, tf.argsort(256 * letter + ranks, stable=True))

    def _compose(self, characters: tf.Tensor) -> tf.Tensor:
        """Each round joins every letter to the first character that it can take in."""

        def join(characters: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            ranks, size = self._ranks.lookup(characters), tf.size(characters)
            letters = tf.cast(tf.where(ranks == 0)[:, 0], tf.int32)
            place = tf.range(size)
            base = tf.gather(letters, tf.maximum(tf.searchsorted(letters, place) - 1, 0))
            before = tf.roll(ranks, 1, 0)
            joined = self._pairs.lookup(tf.gather(characters, base) + characters)
            # An accent of the same class in between stands in the way.
            able = (joined != "") & ((before == 0) | (before < ranks))
            able &= ~tf.gather(able, base)
            first = tf.math.unsorted_segment_min(tf.where(able, place, size), base, size)
            taken = place == tf.gather(first, base)
            grown = tf.where(
                first < size, tf.gather(joined, tf.minimum(first, size - 1)), characters
            )
            return tf.boolean_mask(grown, ~taken), tf.reduce_any(taken)

        return tf.while_loop(lambda _, changed: changed, join, (characters, True))[0]


@cache
def _unicode_data() -> tuple[str, dict[str, str], dict[str, int], dict[str, str]]:
    """A pattern for white space; decompositions; combining classes; and the pairs that compose."""
    everything = every_character()
    parts, pairs = {}, {}
    for character in filter(unicodedata.decomposition, everything):
        codes = unicodedata.decomposition(character)
        if not codes.startswith("<"):
            parts[character] = unicodedata.normalize("NFD", character)
            if unicodedata.is_normalized("NFC", character):
                pairs["".join(chr(int(code, 16)) for code in codes.split())] = character
    # Hangul syllables compose by rule, so Unicode doesn't list them.
    for syllable in map(chr, range(0xAC00, 0xD7A4)):
        letters = unicodedata.normalize("NFD", syllable)
        pairs[unicodedata.normalize("NFC", letters[:-1]) + letters[-1]] = syllable
    ranks = {c: unicodedata.combining(c) for c in filter(unicodedata.combining, everything)}
    return any_of(filter(str.isspace, everything)), parts, ranks, pairs
