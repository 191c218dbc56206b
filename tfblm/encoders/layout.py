"""Which tokens of a batch attend to which.

A batch is its tokens end to end, (tokens, width), so the dense layers, which are nearly all the
work, never see padding. Only attention lays them out, in groups of queries that share their keys.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Tensor: TypeAlias = Any
"""A NumPy array, or a tensor of the Keras back end in use."""

_FINE, _COARSE = 32, 4


class Layout(NamedTuple):
    """One layer's attention. A layer adds its own window to the mask, if it has one.

    Attributes:
        positions: Each token's place in its sentence, (tokens + past,). Past tokens are those
            whose keys and values are given, and they are numbered after the others.
        outputs: The tokens whose next states are computed, or None for all.
        queries: Indices of outputs, (groups, queries). None means one output a group, in order.
        slots: Where each output is in the flattened `queries`.
        keys: Tokens, (groups, keys).
        mask: Whether a query sees a key, (groups, queries or 1, keys).
    """

    positions: Tensor
    outputs: Tensor | None
    queries: Tensor | None
    slots: Tensor | None
    keys: Tensor
    mask: Tensor


def sentence_layout(
    lengths: Tensor,
    causal: bool,
    chosen: Tensor | None = None,
    one_each: bool = False,
    ops: ModuleType = np,
) -> Layout:
    """Sentences end to end, each a group.

    Args:
        lengths: Each sentence's number of tokens.
        causal: Whether a token sees only those up to itself.
        chosen: The tokens to compute, in ascending order. By default, all.
        one_each: A promise that `chosen` has one token of each sentence, which saves work.
        ops: NumPy, or `keras.ops` for a layout that is made inside a graph.
    """
    keys, real, slots, positions = _rows(ops.array(lengths), ops)
    queries = keys
    if one_each:
        queries = slots = None
    elif chosen is not None:
        ends = ops.cumsum(lengths)
        counts = ops.searchsorted(chosen, ends) - ops.searchsorted(chosen, ends - lengths)
        queries, _, slots, _ = _rows(ops.array(counts, "int32"), ops)
    layout = Layout(positions, chosen, queries, slots, keys, real[:, None])
    return _causal(layout, ops) if causal else layout


def group_layout(
    positions: np.ndarray, groups: Sequence[tuple[Tensor, Tensor]], causal: bool
) -> Layout:
    """Any groups, each of its queries' and its keys' tokens. The outputs are all their queries."""
    outputs, seen = (np.concatenate(side).astype(int) for side in zip(*groups, strict=True))
    queries, _, slots, _ = _rows(np.array([len(group[0]) for group in groups]), np)
    keys, real, _, _ = _rows(np.array([len(group[1]) for group in groups]), np)
    layout = Layout(positions, outputs, queries, slots, seen[keys], real[:, None])
    return _causal(layout, np) if causal else layout


def padded(layout: Layout) -> Layout:
    """The layout at one of few sizes, since a back end keeps compiled code for each that it meets.

    Its tokens and outputs gain about 1% of rows at their ends, which no real query sees.
    """
    one_each = layout.queries is None
    groups = _rounded(len(layout.keys), _FINE if one_each else _COARSE)

    def rows(array: np.ndarray | None) -> np.ndarray | None:
        return None if array is None else grown(array, _rounded(len(array), _FINE))

    def table(array: np.ndarray) -> np.ndarray:
        return grown(array, groups, *(_rounded(size, _COARSE) for size in array.shape[1:]))

    queries = None
    positions, outputs, slots = map(rows, (layout.positions, layout.outputs, layout.slots))
    if layout.queries is not None:
        group, place = np.divmod(np.asarray(slots), layout.queries.shape[1])
        queries = table(layout.queries)
        slots = group * queries.shape[1] + place
    return Layout(positions, outputs, queries, slots, table(layout.keys), table(layout.mask))


def grown(array: np.ndarray, *shape: int) -> np.ndarray:
    """The array with zeros added at its ends."""
    return np.pad(array, [(0, new - old) for new, old in zip(shape, array.shape, strict=True)])


def _rounded(size: int, steps: int) -> int:
    """Up to one of so many steps between a power of two and the next."""
    step = max(1, 2 ** (size.bit_length() - 1) // steps)
    return size + -size % step


def distances(layout: Layout, ops: ModuleType) -> Tensor:
    """How far each key is behind each query, (groups, queries, keys)."""
    places = layout.positions
    if layout.outputs is not None:
        places = ops.take(places, layout.outputs)
    places = places[:, None] if layout.queries is None else ops.take(places, layout.queries)
    return places[:, :, None] - ops.take(layout.positions, layout.keys)[:, None]


def _causal(layout: Layout, ops: ModuleType) -> Layout:
    return layout._replace(mask=layout.mask & (distances(layout, ops) >= 0))


def _rows(counts: Tensor, ops: ModuleType) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Consecutive items in padded rows: the table, its real cells, each item's cell and column."""
    longest = ops.max(counts)
    real = ops.arange(longest) < counts[:, None]
    row, column = ops.nonzero(real)
    table = ops.where(real, (ops.cumsum(counts) - counts)[:, None] + ops.arange(longest), 0)
    return table, real, row * longest + column, column
