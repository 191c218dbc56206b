"""SyntaxGym's formulas, such as `[(6;%match%) < (6;%mismatch%)] & [(*;%a%) - (*;%b%) > 0]`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tfblm.errors import InputError

Region = tuple[str, int | None]
"""A condition's name and a region's number, or None for the whole sentence."""

MAX_TERMS = 200
_EQUAL = 1e-3
"""SyntaxGym takes surprisals this close for equal."""
_TERM = re.compile(
    r"\(\s*(?P<region>\d{1,9}|\*)\s*;\s*%(?P<condition>[^%]+)%\s*\)|(?P<number>\d*\.?\d+)|\S"
)
_RANKS = {"|": 1, "&": 2, "<": 3, ">": 3, "=": 3, "+": 4, "-": 4}
_SIGNS: dict[str, Callable[..., np.ndarray]] = {
    "|": np.maximum,
    "&": np.minimum,
    "<": lambda a, b: b - a,
    ">": np.subtract,
    "=": lambda a, b: _EQUAL - abs(a - b),
    "+": np.add,
    "-": np.subtract,
}
"""A claim's value is its margin."""
_BRACKETS = {"(": ")", "[": "]"}


@dataclass(frozen=True)
class _Operation:
    sign: str
    left: "_Node"
    right: "_Node"


@dataclass(frozen=True)
class _Reference:
    position: int


_Node = _Operation | _Reference | float


@dataclass(frozen=True)
class Formula:
    """A claim about the surprisals of some `regions`."""

    text: str
    regions: tuple[Region, ...]
    _root: _Node

    def margin(self, surprisals: Sequence[float]) -> float:
        """By how much the claim holds, given each region's surprisal. Below 0, it fails."""
        return float(_value(self._root, np.asarray(surprisals)))

    @cached_property
    def chance(self) -> float:
        """How often it holds of random surprisals, to two decimals."""
        drawn = np.random.default_rng(0).standard_normal((len(self.regions), 50_000))
        return round(float(np.mean(_value(self._root, drawn) > 0)), 2)


def parse_formula(text: str) -> Formula:
    """Sums bind tightest, then comparisons, then & and last |. Brackets are round or square."""
    terms, regions = list(_TERM.finditer(text))[::-1], dict[Region, int]()
    if len(terms) > MAX_TERMS:
        raise InputError(f"the formula has more than the limit of {MAX_TERMS} terms")

    def fault(problem: str) -> InputError:
        return InputError(f"the formula {text.strip()!r:.200} {problem}")

    def operand() -> _Node:
        if not terms:
            raise fault("ends too soon")
        term = terms.pop()
        if term["region"]:
            region = term["condition"], None if term["region"] == "*" else int(term["region"])
            return _Reference(regions.setdefault(region, len(regions)))
        if term["number"]:
            return float(term["number"])
        if term[0] == "-":
            return joined("-", 0.0, operand())
        if term[0] not in _BRACKETS:
            raise fault(f"has {term[0]!r} where a region such as (6;%match%) should be")
        inner = expression(0)
        if not terms or terms.pop()[0] != _BRACKETS[term[0]]:
            raise fault(f"lacks a {_BRACKETS[term[0]]}")
        return inner

    def joined(sign: str, left: _Node, right: _Node) -> _Node:
        if {_is_claim(left), _is_claim(right)} != {sign in "&|"}:
            raise fault(f"needs {'comparisons' if sign in '&|' else 'numbers'} around {sign}")
        return _Operation(sign, left, right)

    def expression(above: int) -> _Node:
        node = operand()
        while terms and (rank := _RANKS.get(terms[-1][0], 0)) > above:
            node = joined(terms.pop()[0], node, expression(rank))
        return node

    root = expression(0)
    if terms:
        raise fault(f"has {terms[-1][0]!r} out of place")
    if not (_is_claim(root) and regions):
        raise fault("compares no regions")
    return Formula(text, tuple(regions), root)


def _is_claim(node: _Node) -> bool:
    return isinstance(node, _Operation) and node.sign not in "+-"


def _value(node: _Node, surprisals: np.ndarray) -> np.ndarray | float:
    if isinstance(node, _Reference):
        return np.asarray(surprisals[node.position])
    if isinstance(node, _Operation):
        return _SIGNS[node.sign](_value(node.left, surprisals), _value(node.right, surprisals))
    return node
