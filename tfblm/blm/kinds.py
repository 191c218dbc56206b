"""One set of names for the ways in which a candidate is wrong."""

import re
from functools import lru_cache

CORRECT = "correct"
UNLABELLED = "unlabelled"

_ANY_RELEASE = {
    "": UNLABELLED,
    "ae": "agreement",
    "agreement_error": "agreement",
    "agreement_error_v": "agreement",
    "agreement_error_n1": "agreement",
    "agreement_error_n2": "agreement",
    "coord": "coordination",
    "coordination": "coordination",
    "mis_num": "attractor-count",
    "wna": "attractor-count",
    "wn1": "first-attractor-number",
    "wn2": "second-attractor-number",
}
# The two releases count the nouns differently. Each is known by a label that only it has.
_BY_RELEASE = {
    "agreement_error": {"n1_alter": "subject-number", "n2_alter": "first-attractor-number"},
    "agreement_error_v": {
        "n1_alter": "first-attractor-number",
        "n2_alter": "second-attractor-number",
    },
}


@lru_cache(maxsize=4096)
def kinds_of(labels: tuple[str, ...]) -> tuple[str, ...]:
    """The kind for each of one problem's labels. An unknown label is its own kind."""
    folded = [label.lower() for label in labels]
    known = _ANY_RELEASE | next((_BY_RELEASE[k] for k in _BY_RELEASE if k in folded), {})
    return tuple(known.get(key, label) for key, label in zip(folded, labels, strict=True))


def rules_in(kind: str) -> list[str]:
    """A generated candidate that breaks several rules has them all, as "agreement+voice"."""
    return kind.split("+") if re.fullmatch(r"[a-z-]+(\+[a-z-]+)+", kind) else [kind]
