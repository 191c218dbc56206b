"""Reasons to doubt a BLM score, for the command line and the report alike."""

from collections.abc import Iterator, Mapping
from typing import Any


def doubts(name: str, score: Mapping[str, Any]) -> Iterator[str]:
    """`score` is as run.json has it: `dataclasses.asdict` of a `Score` will do."""
    if score["overlap"] > 0.05:
        yield f"{name}: training saw {score['overlap']:.0%} of these sentences."
    if not score["controls"]["answer-only"]["beaten"]:
        yield f"{name}: not clearly above picking from the answers alone."
