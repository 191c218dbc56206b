"""The BERT family's network in Keras, for batches of sentences of one length.

Without padding there is no mask and no wasted product, and a sentence can't depend on its batch.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfblm.backend import keras
from tfblm.encoders.checkpoint import Checkpoint

ops = keras.ops


def _frozen(layer: keras.Layer, value: np.ndarray, dtype: str = "float32") -> keras.Variable:
    return layer.add_weight(
        value.shape, lambda *_, **__: ops.cast(value, dtype), dtype, trainable=False
    )


class Linear(keras.Layer):
    """A stored dense layer, on (tokens, features). Only its product is done in `precision`."""

    def __init__(self, checkpoint: Checkpoint, name: str, precision: str = "float32") -> None:
        super().__init__(dtype=precision)
        self.kernel = _frozen(self, checkpoint.tensor(f"{name}.weight").T, precision)
        self.bias = _frozen(self, checkpoint.tensor(f"{name}.bias"), precision)

    def call(self, x: Any) -> Any:
        return ops.matmul(x, self.kernel) + self.bias


class Norm(keras.Layer):
    """A stored layer normalisation."""

    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        super().__init__()
        self.epsilon = checkpoint.architecture.epsilon
        self.scale = _frozen(self, checkpoint.tensor(f"{name}.weight"))
        self.offset = _frozen(self, checkpoint.tensor(f"{name}.bias"))

    def call(self, x: Any) -> Any:
        x = x - ops.mean(x, axis=-1, keepdims=True)
        variance = ops.mean(ops.square(x), axis=-1, keepdims=True)
        return x * ops.rsqrt(variance + self.epsilon) * self.scale + self.offset


def activate(x: Any, name: str) -> Any:
    return ops.relu(x) if name == "relu" else ops.gelu(x, approximate=name != "gelu")


class Embeddings(keras.Layer):
    """Layer 0: token ids, (batch, length), to (batch, length, width)."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.padding_id = checkpoint.architecture.padding_id
        self.words = _frozen(self, checkpoint.tensor("embeddings.word_embeddings.weight"))
        positions = checkpoint.tensor("embeddings.position_embeddings.weight")
        # A lone sentence is all of the first type.
        if (types := "embeddings.token_type_embeddings.weight") in checkpoint:
            positions = positions + checkpoint.tensor(types)[0]
        self.positions = _frozen(self, positions)
        self.norm = Norm(checkpoint, "embeddings.LayerNorm")
        narrow = "embeddings_project.weight" in checkpoint
        self.projection = Linear(checkpoint, "embeddings_project") if narrow else None

    def call(self, ids: Any) -> Any:
        if self.padding_id is None:
            positions = ops.arange(ops.shape(ids)[1])
        else:
            real = ops.cast(ops.not_equal(ids, self.padding_id), "int32")
            positions = ops.cumsum(real, axis=1) * real + self.padding_id
        x = self.norm(ops.take(self.words, ids, 0) + ops.take(self.positions, positions, 0))
        return self.projection(x) if self.projection else x


class Block(keras.Layer):
    """One layer: (batch, length, width) to the same or, with `first_only`, to position 0 alone."""

    def __init__(self, checkpoint: Checkpoint, number: int, precision: str) -> None:
        super().__init__()
        self.architecture = checkpoint.architecture
        name = f"encoder.layer.{number}"
        self.query, self.key, self.value, self.merge, self.widen, self.narrow = (
            Linear(checkpoint, f"{name}.{part}", precision)
            for part in (
                "attention.self.query",
                "attention.self.key",
                "attention.self.value",
                "attention.output.dense",
                "intermediate.dense",
                "output.dense",
            )
        )
        self.attention_norm = Norm(checkpoint, f"{name}.attention.output.LayerNorm")
        self.output_norm = Norm(checkpoint, f"{name}.output.LayerNorm")

    def call(self, states: Any, first_only: bool = False) -> Any:
        width, heads = self.architecture.width, self.architecture.heads
        batch = ops.shape(states)[0]
        tokens = ops.reshape(states, (-1, width))
        x = states[:, 0] if first_only else tokens

        def by_head(projected: Any) -> Any:
            split = ops.reshape(projected, (batch, -1, heads, width // heads))
            return ops.transpose(split, (0, 2, 1, 3))

        query, key = by_head(self.query(x)), by_head(self.key(tokens))
        scores = ops.einsum("bhqd,bhkd->bhqk", query, key) * (width // heads) ** -0.5
        mixed = ops.matmul(ops.softmax(scores), by_head(self.value(tokens)))
        mixed = ops.reshape(ops.transpose(mixed, (0, 2, 1, 3)), (-1, width))
        x = self.attention_norm(x + ops.cast(self.merge(mixed), "float32"))
        wide = activate(self.widen(x), self.architecture.activation)
        x = self.output_norm(x + ops.cast(self.narrow(wide), "float32"))
        return ops.reshape(x, (batch, -1, width))


class Network(keras.Model):
    """The first `depth` layers of a checkpoint."""

    def __init__(self, checkpoint: Checkpoint, depth: int, precision: str = "float32") -> None:
        super().__init__()
        self.embeddings = Embeddings(checkpoint)
        self.blocks = [Block(checkpoint, number, precision) for number in range(depth)]
        for layer in self._flatten_layers():
            layer.built = True

    def call(self, ids: Any, first_only: bool = False) -> Sequence[Any]:
        """The states of layers 0 to `depth`, each (batch, length, width).

        With `first_only` the last has position 0 alone, which saves most of that layer's work.
        """
        states = [self.embeddings(ids)]
        for block in self.blocks:
            states.append(block(states[-1], first_only=first_only and block is self.blocks[-1]))
        return states
