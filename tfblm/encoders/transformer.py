"""Token states from a model that the Keras network runs."""

import gc
from collections.abc import Iterator
from functools import cached_property
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from tfblm.backend.threads import two_at_once
from tfblm.encoders.architecture import BERT_FAMILIES
from tfblm.encoders.layout import grown, padded, sentence_layout
from tfblm.encoders.token_encoder import Rows, States, TokenEncoder

if TYPE_CHECKING:
    from tfblm.encoders.compiled import CompiledNetwork

_BATCH_TOKENS = 2048


class Transformer(TokenEncoder):
    """A model of any family that `Architecture` describes."""

    transient = ("_networks",)

    def __init__(self, name: str, precision: str = "float32") -> None:
        super().__init__(name, precision)
        self.width = self.checkpoint.architecture.width
        self.depth = self.checkpoint.architecture.depth

    @cached_property
    def identity(self) -> str:
        # PyTorch gives the other families the same vectors, and stored runs know them by its name.
        kind = "transformer" if self.checkpoint.family in BERT_FAMILIES else "torch"
        return f"{kind}@{self.checkpoint.revision} {self.precision}"

    @property
    def max_tokens(self) -> int:
        return self.checkpoint.architecture.max_tokens

    @property
    def causal(self) -> bool:
        return self.checkpoint.architecture.causal

    def unload(self) -> None:
        if self._networks:
            super().unload()
            gc.collect()

    def states(self, ids: Rows, layers: tuple[int, ...], wanted: Rows | None) -> Iterator[States]:
        with self._loading():
            network = self._network(layers[-1])
        lengths = np.array([len(row) for row in ids], "int32")
        one_each = wanted is not None and all(len(places) == 1 for places in wanted)

        def run(rows: np.ndarray) -> States:
            layout = top = sentence_layout(lengths[rows], self.causal)
            if wanted is not None:
                starts = np.cumsum(lengths[rows]) - lengths[rows]
                chosen = np.concatenate([s + wanted[r] for r, s in zip(rows, starts, strict=True)])
                top = sentence_layout(lengths[rows], self.causal, chosen, one_each)
            read = slice(len(layout.positions)) if top.outputs is None else top.outputs
            count = len(layout.positions[read])
            layout, top, states = padded(layout), padded(top), []
            tokens = np.concatenate([ids[row] for row in rows])
            x = network.embed(grown(tokens, len(layout.positions)), layout.positions)
            for number in range(layers[-1] + 1):
                is_top = 0 < number == layers[-1]
                x = network.layer(number, x, top if is_top else layout) if number else x
                if number in layers:
                    states.append(np.asarray(x)[slice(count) if is_top else read])
            return rows, states

        yield from two_at_once(run, _batches(lengths))

    @cached_property
    def _networks(self) -> list["CompiledNetwork"]:
        """At most one, with as many layers as have been asked for."""
        return []

    def _network(self, depth: int) -> "CompiledNetwork":
        from tfblm.encoders.compiled import CompiledNetwork

        if not self._networks or self._networks[0].depth < depth:
            self.unload()
            self._networks.append(CompiledNetwork(self.checkpoint, self.precision, depth))
        return self._networks[0]


def _batches(lengths: np.ndarray) -> list[np.ndarray]:
    """Runs of sentences of like length, each run with about as many tokens."""
    order = np.argsort(-lengths, kind="stable")
    ends = np.cumsum(lengths[order])
    count = ceil(ends[-1] / _BATCH_TOKENS)
    return np.split(order, np.flatnonzero(np.diff((ends - 1) * count // ends[-1])) + 1)
