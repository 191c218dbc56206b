"""The network a layer at a time, so that a caller can start anywhere and reuse earlier work."""

import threading
from collections.abc import Callable, Hashable
from functools import cached_property

import numpy as np

from tfblm.backend import keras
from tfblm.encoders.checkpoint import Checkpoint
from tfblm.encoders.layout import Layout, Tensor
from tfblm.encoders.network import ON_TENSORFLOW, Head, KeysAndValues, Network, Normaliser
from tfblm.encoders.weights import Weights

_VOCABULARY_BLOCK = 2048
"""So many words' logits are made at once, and summed up while they are in the processor's cache."""


class CompiledNetwork:
    """A whole model with its head. Methods take arrays or tensors, and may be called by threads.

    Layers that differ only in their weights share one compiled function. Those above a given
    `depth` are not loaded.

    Example:
        >>> network = CompiledNetwork(Checkpoint("gpt2"))
        >>> layout = sentence_layout([2], causal=True)
        >>> states = network.embed([464, 8251], layout.positions)
        >>> for number in range(1, 13):
        ...     states = network.layer(number, states, layout)
        >>> network.log_probabilities(states, rows=[1, 1], ids=[389, 318])
    """

    def __init__(
        self, checkpoint: Checkpoint, precision: str = "float32", depth: int | None = None
    ) -> None:
        self.architecture, self.precision = checkpoint.architecture, precision
        self._checkpoint = checkpoint
        self.depth = self.architecture.depth if depth is None else depth
        self._network = Network(checkpoint, self.depth, precision, looked_up=True)
        # It is mapped from the file, so that only the rows of the tokens met are ever read.
        self._words = Weights(checkpoint).weight("words")
        self._functions: dict[Hashable, Callable[..., Tensor]] = {}
        self._lock = threading.Lock()

    def embed(self, ids: Tensor, positions: Tensor) -> Tensor:
        """Layer 0, (tokens, width)."""
        rows = self._words[np.asarray(ids)]
        return self._call(self._network.embeddings, None, ids=rows, positions=np.asarray(positions))

    def layer(
        self, number: int, x: Tensor, layout: Layout, past: KeysAndValues | None = None
    ) -> Tensor:
        """Layer `number` at the layout's outputs, from the layer below.

        Args:
            number: From 1 to the model's depth.
            x: The states of the layer below, (tokens, width).
            layout: Which tokens attend to which.
            past: This layer's keys and values for more tokens, which are not computed again.
        """
        return self._block(number, False, x=x, layout=layout, past=past)[0]

    def layer_with_keys(
        self, number: int, x: Tensor, layout: Layout, past: KeysAndValues | None = None
    ) -> tuple[Tensor, KeysAndValues]:
        """As `layer`, and also the keys and values of every row of `x`, for a later `past`."""
        return self._block(number, True, x=x, layout=layout, past=past)

    def logits(self, states: Tensor, ids: Tensor) -> np.ndarray:
        """The last layer's states, (tokens, width), to these words' logits, (tokens, ids)."""
        rows, bias = self._decoder
        return np.asarray(self._hidden(states)) @ rows[ids].T + bias[ids]

    def log_probabilities(self, states: Tensor, rows: Tensor, ids: Tensor) -> np.ndarray:
        """The log-probability of each of `ids`, at its one of `rows` of the last layer's states."""
        hidden, (words, bias), (centre, blocks) = self._hidden(states), self._decoder, self._blocks
        sums = [self._call(block, None, x=hidden) for block in blocks]
        total = np.logaddexp.reduce(np.array(sums, float))
        logits = np.einsum("nw,nw->n", np.asarray(hidden)[rows], words[ids] - centre, dtype=float)
        return (logits + bias[ids] - total[rows]).astype(np.float32)

    @cached_property
    def _decoder(self) -> tuple[np.ndarray, np.ndarray]:
        weights = Weights(self._checkpoint)
        weights.require_head()
        rows = weights.weight("decoder") if weights.has("decoder") else self._words
        bias = weights.bias("decoder")
        return rows, np.zeros(len(rows), np.float32) if bias is None else bias

    @cached_property
    def _blocks(self) -> tuple[np.ndarray, list[Normaliser]]:
        """Softmax ignores what all words share, and logits near zero are rounded less."""
        rows, bias = self._decoder
        centre = rows.mean(axis=0)
        parts = [slice(i, i + _VOCABULARY_BLOCK) for i in range(0, len(rows), _VOCABULARY_BLOCK)]
        return centre, [Normaliser(rows[p] - centre, bias[p], self.precision) for p in parts]

    @cached_property
    def _head(self) -> Head:
        Weights(self._checkpoint).require_head()
        return Head(self._checkpoint)

    def _hidden(self, states: Tensor) -> Tensor:
        if self.architecture.causal:
            return _tensor(states)
        return self._call(self._head, None, states=states)

    def _block(self, number: int, keep: bool, **inputs: object) -> Tensor:
        if not 1 <= number <= self.depth:
            raise IndexError(f"no layer {number} is computed from the one below it")
        block = self._network.blocks[number - 1]
        kind = block.attention.settings, block.attention_norm is None, block.final_norm is None
        return self._call(block, kind, {"keep": keep}, **inputs)

    def _call(
        self,
        layer: keras.Layer,
        kind: Hashable,
        options: dict[str, bool] | None = None,
        **inputs: object,
    ) -> Tensor:
        """Layers of one class and `kind` are taken to compute alike."""
        given = keras.tree.flatten(inputs)
        weights = [_tensor(variable.value) for variable in layer.variables]
        tensors = [_tensor(item) for item in given if item is not None]
        signature = [(t.dtype, tuple(t.shape)) for t in weights]
        signature += [(t.dtype, _any_size(t)) for t in tensors]
        key = type(layer), kind, str(options), tuple(item is None for item in given), *signature

        def run(*flat: Tensor) -> Tensor:
            rest = iter(flat[len(weights) :])
            items = [None if item is None else next(rest) for item in absent]
            arguments = keras.tree.pack_sequence_as(outline, items) | (options or {})
            mapping = list(zip(layer.variables, flat, strict=False))
            with keras.StatelessScope(mapping):
                return layer(**arguments)

        with self._lock:
            if key not in self._functions:
                # The function lives on, and mustn't keep this call's arrays alive.
                absent = [None if item is None else 0 for item in given]
                outline = keras.tree.pack_sequence_as(inputs, absent)
                self._functions[key] = _compile(run, signature)
        return self._functions[key](*weights, *tensors)


def _tensor(item: Tensor) -> Tensor:
    if isinstance(item, np.ndarray | list):
        item = np.asarray(item)
        item = item.astype(
            {"int64": "int32", "float64": "float32"}.get(item.dtype.name, item.dtype)
        )
    return keras.ops.convert_to_tensor(item)


def _any_size(tensor: Tensor) -> tuple[int | None, ...]:
    """States have a fixed width. All else may differ from batch to batch."""
    if "float" in keras.backend.standardize_dtype(tensor.dtype):
        return None, tensor.shape[1]
    return (None,) * len(tensor.shape)


def _compile(
    function: Callable[..., Tensor], signature: list[tuple[object, tuple[int | None, ...]]]
) -> Callable[..., Tensor]:
    if ON_TENSORFLOW:
        from tfblm.backend import tensorflow as tf

        specs = [tf.TensorSpec(shape, dtype) for dtype, shape in signature]
        return tf.function(function, autograph=False).get_concrete_function(*specs)
    if keras.backend.backend() == "jax":
        from tfblm.backend import jax

        return jax.jit(function)
    return function
