"""Running a batch of prompts once, and then again only as far as a change can reach."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tfblm.backend.threads import two_at_once
from tfblm.encoders.language_model import LanguageModel
from tfblm.encoders.layout import Layout, group_layout, grown, padded, sentence_layout
from tfblm.evaluation.vectors import Vectors
from tfblm.interventions.prompts import CUE
from tfblm.interventions.task import PromptTask

if TYPE_CHECKING:
    from tfblm.backend import tensorflow as tf


class Placed(NamedTuple):
    """Tokens at a place: each one's state, its item, and whether it only modifies the cue."""

    states: np.ndarray
    items: np.ndarray
    modifies: np.ndarray


Shift = Callable[[Placed], np.ndarray]
"""Gives what is added to the states."""
Rows = tuple[int, ...]

_BATCH_TOKENS = 1024


class Batch:
    """Some items' untouched pass, with their tokens end to end.

    It keeps the states of the `layers`, and of the last one at the targets. With `keep_keys`, it
    keeps a causal model's keys and values too, so that tokens before a change never run again.
    """

    def __init__(self, passes: "Passes", items: np.ndarray, keep_keys: bool) -> None:
        self.items, self.network = items, passes.model.network
        self.prompts = [passes.task.prompts[item] for item in items]
        architecture = passes.model.checkpoint.architecture
        self.depth, self.causal = architecture.depth, architecture.causal
        self.lengths = np.array([len(prompt.ids) for prompt in self.prompts])
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.owners = np.repeat(np.arange(len(items)), self.lengths)
        self.positions = (np.arange(len(self.owners)) - self.starts[self.owners]).astype("int32")
        self.states: dict[int, np.ndarray] = {}
        self.keys: dict[int, tuple[tf.Tensor, tf.Tensor]] = {}

        ids = np.concatenate([prompt.ids for prompt in self.prompts], dtype="int32")
        whole, top = self._layouts(np.zeros_like(self.lengths))
        x = self.network.embed(grown(ids, len(whole.positions)), whole.positions)
        for layer in range(1, self.depth + 1):
            if layer - 1 in passes.layers:
                self.states[layer - 1] = np.asarray(x)
            layout = top if layer == self.depth else whole
            if keep_keys and self.causal and layer > min(passes.layers):
                x, self.keys[layer] = self.network.layer_with_keys(layer, x, layout)
            else:
                x = self.network.layer(layer, x, layout)
        self.states[self.depth] = np.asarray(x)

    def at(self, layer: int, place: str) -> tuple[np.ndarray, Placed]:
        """The rows of the layer's states that are at this place, and their tokens."""
        # The last layer has only the targets' rows, since nothing reads it at the cue.
        is_last = layer == self.depth
        found = [
            (n if is_last else self.starts[n] + i, self.items[n], i in prompt.modifiers)
            for n, prompt in enumerate(() if is_last and place == CUE else self.prompts)
            for i in prompt.positions(place)
        ]
        rows, items, modifies = np.array(found, int).reshape(-1, 3).T
        return rows, Placed(self.states[layer][rows], items, modifies)

    def logits(self, layer: int, place: str, shift: Shift | None) -> np.ndarray:
        """(items, 2): of the two forms. The softmax's normaliser is the same for both."""
        x = self.states[layer]
        rows, tokens = self.at(layer, place)
        if shift and len(rows):
            x = x.copy()
            x[rows] += shift(tokens)
        if layer < self.depth:
            firsts = np.array([one.first_reached(place, self.causal) for one in self.prompts])
            x = x[np.flatnonzero(self.positions >= firsts[self.owners])]
            x, (whole, top) = grown(x, self._room(firsts), x.shape[1]), self._layouts(firsts)
            for later in range(layer + 1, self.depth + 1):
                past = self.keys[later] if firsts.any() else None
                x = self.network.layer(later, x, top if later == self.depth else whole, past)
        forms = np.array([prompt.forms for prompt in self.prompts], "int32")
        every = self.network.logits(x, forms.ravel())[: len(forms)].reshape(len(forms), -1, 2)
        return np.asarray(every.diagonal().T)

    def _room(self, firsts: np.ndarray) -> int:
        """The rows that the prompts take from these positions on, with their padding."""
        return len(padded(sentence_layout(self.lengths - firsts, causal=False)).positions)

    def _layouts(self, firsts: np.ndarray) -> tuple[Layout, Layout]:
        """To run each prompt from its position in `firsts` on: for a layer, and for the last."""
        reached, room = self.positions >= firsts[self.owners], self._room(firsts)
        # A token that runs again is a row of the input, and any other a row of the kept keys.
        rows = np.where(reached, np.cumsum(reached) - 1, room + np.arange(len(reached)))
        positions = grown(self.positions[reached], room)
        if firsts.any():
            positions = np.concatenate([positions, self.positions])
        keys = [own.tolist() for own in np.split(rows, self.starts[1:])]
        whole = [(own[first:], own) for own, first in zip(keys, firsts, strict=True)]
        top = [([own[one.target]], own) for own, one in zip(keys, self.prompts, strict=True)]
        # With one query for each prompt, the last layer needs no keys or values worked out.
        last = group_layout(positions, top, self.causal)._replace(queries=None, slots=None)
        return padded(group_layout(positions, whole, self.causal)), padded(last)


@dataclass(frozen=True, eq=False)
class Passes:
    """A model's passes over a task, for changes at some `layers`.

    The first `fitted` items give the states to fit on. Items are tested in blocks, of which a
    process holds the last two, so that memory doesn't grow with their number. The fit takes what
    it can from the `first_block`.
    """

    model: LanguageModel
    task: PromptTask
    layers: Collection[int]
    places: Collection[str]
    fitted: int
    first_block: Rows

    def logits(self, block: Rows, layer: int, place: str, shift: Shift | None) -> np.ndarray:
        """(items, 2), by the item's row of the task. Only the block's rows are filled."""
        batches, logits = _untouched(self, block), np.zeros((len(self.task.prompts), 2), "float32")
        found = two_at_once(lambda batch: batch.logits(layer, place, shift), batches)
        for batch, own in zip(batches, found, strict=True):
            logits[batch.items] = own
        return logits

    def to_fit(self, layer: int, place: str) -> Placed:
        return _states_to_fit(self)[layer, place]

    def cost(self, block: np.ndarray, cell: tuple[int, str] | None) -> int:
        """About how many GFLOP a change at this layer and place takes, or the untouched pass."""
        architecture, items = self.model.checkpoint.architecture, block.tolist()
        if not cell and tuple(items) == self.first_block:
            items = {*items, *range(self.fitted)}
        prompts, layers = [self.task.prompts[item] for item in items], architecture.depth - 1
        tokens = sum(len(prompt.ids) for prompt in prompts)
        if cell:
            layers = max(layers - cell[0], 0)
            tokens -= sum(one.first_reached(cell[1], architecture.causal) for one in prompts)
        return 1 + 24 * architecture.width**2 * tokens * layers // 10**9

    def batches(self, items: Iterable[int]) -> list[np.ndarray]:
        """Items of like length, with about as many tokens in each batch."""
        ordered = np.array(sorted(items, key=lambda item: -len(self.task.prompts[item].ids)), int)
        ends = np.cumsum([len(self.task.prompts[item].ids) for item in ordered])
        if not len(ordered):
            return []
        count = 2 * -(-ends[-1] // (2 * _BATCH_TOKENS))
        return np.split(ordered, np.flatnonzero(np.diff((ends - 1) * count // ends[-1])) + 1)


@dataclass(frozen=True, eq=False)
class PlaceStates(Vectors):
    """A row for each token at this place, in the pairs that a change is fitted on."""

    passes: Passes
    layer: int
    place: str

    @property
    def identity(self) -> object:
        return self.passes.model.identity, self.passes.fitted, self.layer, self.place

    def table(self) -> np.ndarray:
        return self.passes.to_fit(self.layer, self.place).states


def forget_passes() -> None:
    _untouched.cache_clear()
    _states_to_fit.cache_clear()


@lru_cache(maxsize=2)
def _untouched(passes: Passes, block: Rows) -> list[Batch]:
    passes.model.network  # noqa: B018  (Loaded here, and not by two threads at once.)
    return list(two_at_once(lambda items: Batch(passes, items, True), passes.batches(block)))


@lru_cache(maxsize=1)
def _states_to_fit(passes: Passes) -> dict[tuple[int, str], Placed]:
    depth = passes.model.checkpoint.architecture.depth
    cells = [(layer, place) for layer in {*passes.layers, depth} for place in passes.places]

    def taken(batch: Batch) -> list[Placed]:
        return [batch.at(*cell)[1] for cell in cells]

    parts = list(map(taken, _untouched(passes, passes.first_block)))
    rest = passes.batches(sorted(set(range(passes.fitted)) - set(passes.first_block)))
    parts += two_at_once(lambda items: taken(Batch(passes, items, False)), rest)
    joined = {}
    for cell, own in zip(cells, zip(*parts, strict=True), strict=True):
        tokens = Placed(*map(np.concatenate, zip(*own, strict=True)))
        order = np.argsort(tokens.items, kind="stable")
        joined[cell] = Placed(*(column[order] for column in tokens))
    return joined
