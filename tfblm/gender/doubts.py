"""Reasons to doubt a gender score, for the command line and the report alike.

Results come as run.json has them: `dataclasses.asdict` of a result will do.
"""

from collections.abc import Mapping
from itertools import permutations
from typing import Any

Systems = Mapping[str, Mapping[str, Any]]
"""A language's, layer's or variant's name -> its part of the result."""

_FIRED = {
    "control_task": "the probe does no better on real genders than on shuffled ones",
    "description_length": "the vectors don't shorten the genders' description in every fold",
    "spelling": "the probe does no better than spelling alone",
}


def fired_controls(systems: Systems) -> list[str]:
    return [
        f"{name}: {meaning}."
        for name, system in systems.items()
        for control, meaning in _FIRED.items()
        if system["controls"] and system["controls"][control]["fires"]
    ]


def weak_scores(systems: Systems) -> list[str]:
    return [
        f"{name}: not clearly above always naming the commonest gender."
        for name, scores in systems.items()
        if scores["interval"][0] <= scores["majority"]
    ]


def weak_transfers(result: Mapping[str, Any]) -> list[str]:
    """Vectors that share no space fail to transfer whatever they hold, so that is said too."""
    pairs, languages = result["pairs"], result["languages"].values()
    within = weak_scores({f"{s} on {s}": pairs[s][s] for s in pairs})
    across = weak_scores({f"{s} on {t}": pairs[s][t] for s, t in permutations(pairs, 2)})
    if across and sum(not language["dictionary_pairs"] for language in languages) > 1:
        across.append("Vectors that were trained apart need a --dictionary to align them.")
    return within + across
