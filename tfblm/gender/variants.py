"""The four forms of a corpus: with and without articles, stemmed and not."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import Stemmer

from tfblm.errors import InputError
from tfblm.gender.corpus import tokenise
from tfblm.io.files import read_toml


@dataclass(frozen=True)
class Variant:
    """`stemmer` names a Snowball algorithm; None leaves words as they are."""

    articles: frozenset[str] = frozenset()
    stemmer: str | None = None

    @cached_property
    def _snowball(self) -> Stemmer.Stemmer:
        return Stemmer.Stemmer(self.stemmer)

    def apply(self, words: list[str]) -> list[str]:
        # Articles go first: a stem can look like one (French "dés" becomes "de").
        kept = [word for word in words if word not in self.articles]
        return self._snowball.stemWords(kept) if self.stemmer else kept

    def write(self, prepared: Path, out: Path) -> None:
        """Apply this to a file from `prepare_corpus`, line by line."""
        with prepared.open(encoding="utf-8") as lines, out.open("w", encoding="utf-8") as file:
            for line in lines:
                if words := self.apply(line.split()):
                    file.write(" ".join(words) + "\n")


def variants_for(language: str, articles: Iterable[str] | None = None) -> dict[str, Variant]:
    """`language` is a code or an English name. `articles` replaces the built-in list."""
    built_in = read_toml(Path(__file__).with_name("articles.toml"))
    stemmer = language.strip().lower()
    known = built_in.get(stemmer) or next(
        (entry for entry in built_in.values() if entry["stemmer"] == stemmer), None
    )
    if known:
        stemmer = known["stemmer"]
    try:
        Stemmer.Stemmer(stemmer)
    except (KeyError, UnicodeError):
        raise InputError(
            f"Snowball has no stemmer for {language!r}; choose from "
            f"{', '.join([*built_in, *Stemmer.algorithms()])}"
        ) from None
    if articles is None:
        if not known:
            raise InputError(
                f"articles are built in for {', '.join(built_in)}; "
                f"give those of {language!r} with --articles"
            )
        articles = known["articles"]
    removed = frozenset(tokenise(articles if isinstance(articles, str) else " ".join(articles)))
    if not removed:
        raise InputError("the list of articles is empty")
    return {
        "raw": Variant(),
        "no-articles": Variant(removed),
        "stemmed": Variant(stemmer=stemmer),
        "no-articles-stemmed": Variant(removed, stemmer),
    }
