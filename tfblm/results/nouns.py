"""How many nouns a language has of each gender."""

from collections.abc import Iterator
from dataclasses import dataclass

from tfblm.results.base import Block, Display, Result, Row


@dataclass(frozen=True)
class NounCounts(Result):
    """`classes` counts the `nouns` by gender, and `dropped` the lemmas left out, by reason."""

    nouns: int
    classes: dict[str, int]
    dropped: dict[str, int]

    def rows(self) -> Iterator[Row]:
        for gender, count in self.classes.items():
            yield {"gender": gender, "nouns": count, "share": count / self.nouns}

    def blocks(self) -> Iterator[Block]:
        yield from self.tables()
        majority = max(self.classes.values()) / self.nouns
        yield (
            f"Always naming the commonest gender is right for {majority:.3f} of these nouns, which "
            "a probe must beat."
        )

    def tables(self) -> Iterator[Block]:
        shares = [(gender, count, count / self.nouns) for gender, count in self.classes.items()]
        yield Display(["gender", "nouns", "share"], shares, f"{self.nouns} nouns")
        if self.dropped:
            yield Display(["left out", "lemmas"], self.dropped.items())
