"""Joining phrases into a sentence, by the rules in spelling.toml."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tfblm.io.files import read_toml

WORD = re.compile(r"[\w-]+'?")
"""A word, with the apostrophe of an elided one."""


@dataclass(frozen=True)
class Spelling:
    determiners: frozenset[str]
    noun_classes: tuple[str, ...]
    rewrites: tuple[tuple[re.Pattern[str], str], ...]

    def sentence(self, phrases: Iterable[str]) -> str:
        text = " ".join(phrases).rstrip(" .")
        for pattern, replacement in self.rewrites:
            text = pattern.sub(replacement, text)
        return f"{text[:1].upper()}{text[1:]}."


def spelling_of(language: str | None) -> Spelling:
    """A language with no rules of its own gets only those that hold for all."""
    shared = read_toml(Path(__file__).with_suffix(".toml"))
    own = shared["languages"].get(language, {})
    return Spelling(
        frozenset(shared["determiners"].split()),
        tuple(own.get("noun_classes", [])),
        tuple((re.compile(old), new) for old, new in shared["rewrites"] + own.get("rewrites", [])),
    )
