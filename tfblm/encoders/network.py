"""The BERT family's network in Keras.

A batch is its sentences' tokens end to end, so the dense layers, which are nearly all the work,
never see padding. Only attention lays the tokens out by sentence.
"""

from collections.abc import Sequence

import numpy as np

from tfblm.backend import keras
from tfblm.backend import tensorflow as tf
from tfblm.backend.arrays import to_tensor
from tfblm.encoders.checkpoint import Checkpoint

ops = keras.ops

Layout = dict[str, tf.Tensor]
"""Where each sentence's tokens are in a batch."""


class _Stored(keras.Layer):
    """A layer whose weights come from a checkpoint, and stay as they are."""

    def build(self, *shapes: object) -> None:
        """Nothing is left to build. Without this, Keras would trace the layer to find that out."""

    def _frozen(self, value: np.ndarray) -> keras.Variable:
        return self.add_weight(
            value.shape, lambda shape, dtype: ops.cast(to_tensor(value), dtype), trainable=False
        )


class Linear(_Stored):
    """A stored dense layer, on (tokens, features). Only its product is done in `precision`."""

    def __init__(self, checkpoint: Checkpoint, name: str, precision: str = "float32") -> None:
        super().__init__(dtype=precision)
        self.kernel = self._frozen(checkpoint.tensor(f"{name}.weight").T)
        self.bias = self._frozen(checkpoint.tensor(f"{name}.bias"))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        # oneDNN fuses this very op, and what follows it, into the product.
        return tf.nn.bias_add(ops.matmul(x, self.kernel), self.bias)


class Norm(_Stored):
    """A stored layer normalisation, on (tokens, features)."""

    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        super().__init__()
        self.epsilon = checkpoint.architecture.epsilon
        self.scale = self._frozen(checkpoint.tensor(f"{name}.weight"))
        self.offset = self._frozen(checkpoint.tensor(f"{name}.bias"))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        # Each token as a channel of a batch norm: spelled so, oneDNN does it all in one pass.
        shape = tf.shape(x)
        normal = tf.raw_ops.FusedBatchNormV3(
            x=tf.reshape(x, (1, shape[0], x.shape[1], 1)),
            scale=tf.fill(shape[:1], 1.0),
            offset=tf.fill(shape[:1], 0.0),
            mean=tf.constant([]),
            variance=tf.constant([]),
            epsilon=self.epsilon,
            data_format="NCHW",
        )[0]
        return tf.reshape(normal, shape) * self.scale + self.offset


def activate(x: tf.Tensor, name: str) -> tf.Tensor:
    if name == "gelu":
        # Spelled so, oneDNN folds it into the product before it. It doesn't fold `ops.gelu`.
        return ((ops.erf(x * 0.5**0.5) + 1.0) * 0.5) * x
    return ops.relu(x) if name == "relu" else ops.gelu(x, approximate=True)


class Embeddings(_Stored):
    """Layer 0: each token's id and its place in its sentence, (tokens,), to (tokens, width)."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.words = self._frozen(checkpoint.tensor("embeddings.word_embeddings.weight"))
        positions = checkpoint.tensor("embeddings.position_embeddings.weight")
        # A lone sentence is all of the first type.
        if (types := "embeddings.token_type_embeddings.weight") in checkpoint:
            positions = positions + checkpoint.tensor(types)[0]
        self.positions = self._frozen(positions[checkpoint.architecture.first_position :])
        self.norm = Norm(checkpoint, "embeddings.LayerNorm")
        narrow = "embeddings_project.weight" in checkpoint
        self.projection = Linear(checkpoint, "embeddings_project") if narrow else None

    def call(self, ids: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        x = self.norm(tf.gather(self.words, ids) + tf.gather(self.positions, positions))
        return self.projection(x) if self.projection else x


class TransformerBlock(_Stored):
    """One layer: (tokens, width) to the same or, with `first_only`, to (sentences, width)."""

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

    def call(self, x: tf.Tensor, layout: Layout, first_only: bool = False) -> tf.Tensor:
        if first_only:
            x, mixed = self._attend_from_first(x, layout)
        else:
            mixed = self._attend(x, layout)
        x = self.attention_norm(x + ops.cast(self.merge(mixed), "float32"))
        wide = activate(self.widen(x), self.architecture.activation)
        return self.output_norm(x + ops.cast(self.narrow(wide), "float32"))

    def _attend(self, x: tf.Tensor, layout: Layout) -> tf.Tensor:
        width, size = self.architecture.width, self.architecture.width // self.architecture.heads
        query, key, value = (
            tf.gather(ops.reshape(linear(x), (-1, size)), layout["spread"])
            for linear in (self.query, self.key, self.value)
        )
        scores = ops.einsum("bhqd,bhkd->bhqk", query, key)
        mixed = ops.reshape(ops.matmul(self._shares(scores, layout), value), (-1, size))
        return ops.reshape(tf.gather(mixed, layout["pack"]), (-1, width))

    def _attend_from_first(self, x: tf.Tensor, layout: Layout) -> tuple[tf.Tensor, tf.Tensor]:
        """With one query a sentence, no token needs its key or value worked out.

        The query goes back through the key's weights instead, and the value's weights come after
        the average. The key's bias moves all scores alike, so it drops out.
        """
        width, heads = self.architecture.width, self.architecture.heads
        first = tf.gather(x, layout["tokens"][:, 0])
        states = ops.cast(tf.gather(x, layout["tokens"]), self.key.compute_dtype)
        key, value = (ops.reshape(w.kernel, (width, heads, -1)) for w in (self.key, self.value))
        query = ops.reshape(self.query(first), (-1, heads, width // heads))
        scores = ops.einsum("bhw,bkw->bhk", ops.einsum("bhd,whd->bhw", query, key), states)
        average = ops.matmul(self._shares(scores[:, :, None], layout)[:, :, 0], states)
        mixed = ops.reshape(ops.einsum("bhw,whd->bhd", average, value), (-1, width))
        return first, mixed + self.value.bias

    def _shares(self, scores: tf.Tensor, layout: Layout) -> tf.Tensor:
        scale = (self.architecture.width // self.architecture.heads) ** -0.5
        shares = ops.softmax(ops.cast(scores, "float32") * scale + layout["mask"])
        return ops.cast(shares, scores.dtype)


class Network(_Stored):
    """The first `depth` layers of a checkpoint."""

    def __init__(self, checkpoint: Checkpoint, depth: int, precision: str = "float32") -> None:
        super().__init__()
        self.heads = checkpoint.architecture.heads
        self.embeddings = Embeddings(checkpoint)
        self.blocks = [TransformerBlock(checkpoint, number, precision) for number in range(depth)]

    def call(
        self, ids: tf.Tensor, lengths: tf.Tensor, first_only: bool = False
    ) -> Sequence[tf.Tensor]:
        """The states of layers 0 to `depth`, each (tokens, width).

        `ids` is (tokens,) and `lengths` (sentences,). With `first_only` the last layer has only
        each sentence's first token, which saves nearly all its work.
        """
        longest, heads = ops.max(lengths), ops.arange(self.heads)
        real = ops.arange(longest) < lengths[:, None]
        sentence, position = ops.nonzero(real)
        tokens = ops.where(real, (ops.cumsum(lengths) - lengths)[:, None] + ops.arange(longest), 0)
        layout = {
            "tokens": tokens,
            "mask": ops.where(real, 0.0, -1e30)[:, None, None],
            # Indices from rows of (token, head) to (sentence, head, position), and back.
            "spread": tokens[:, None] * self.heads + heads[:, None],
            "pack": (sentence[:, None] * self.heads + heads) * longest + position[:, None],
        }
        states = [self.embeddings(ids, position)]
        for block in self.blocks:
            last = block is self.blocks[-1]
            states.append(block(states[-1], layout, first_only=first_only and last))
        return states
