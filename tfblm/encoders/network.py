"""The transformer in Keras: one block, configured for each family, and its heads.

Layers take a batch's tokens end to end, (tokens, features), and a `Layout` for attention.
"""

from collections.abc import Sequence

import numpy as np

from tfblm.backend import keras
from tfblm.backend.arrays import to_tensor
from tfblm.encoders.checkpoint import Checkpoint
from tfblm.encoders.layout import Layout, Tensor, distances, sentence_layout
from tfblm.encoders.weights import Weights

ops = keras.ops

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
if ON_TENSORFLOW:
    from tfblm.backend import tensorflow as tf

KeysAndValues = tuple[Tensor, Tensor]
"""Each (tokens, key heads * head size). The keys are already turned to their positions."""


class _Stored(keras.Layer):
    """A layer whose weights come from a checkpoint, and stay as they are."""

    def build(self, *shapes: object) -> None:
        """Nothing is left to build. Without this, Keras would trace the layer to find that out."""

    def _frozen(self, value: np.ndarray) -> keras.Variable:
        tensor = to_tensor(value) if ON_TENSORFLOW else value
        return self.add_weight(
            value.shape, lambda shape, dtype: ops.cast(tensor, dtype), trainable=False
        )


def _add_bias(product: Tensor, bias: Tensor) -> Tensor:
    # oneDNN fuses this very op, and what follows it, into the product.
    return tf.nn.bias_add(product, bias) if ON_TENSORFLOW else product + bias


def _gather(table: Tensor, rows: Tensor) -> Tensor:
    return ops.take(table, rows, axis=0)


class Linear(_Stored):
    """A stored dense layer, on (tokens, features). Only its product is done in `precision`."""

    def __init__(self, weights: Weights, part: str, precision: str = "float32") -> None:
        super().__init__(dtype=precision)
        self.kernel, self.bias = map(self._frozen, weights.dense(part))

    def call(self, x: Tensor) -> Tensor:
        return _add_bias(ops.matmul(x, self.kernel), self.bias)


class Norm(_Stored):
    """A stored layer normalisation or RMS normalisation, on (tokens, features)."""

    def __init__(self, weights: Weights, part: str) -> None:
        super().__init__()
        self.epsilon, self.rms = weights.architecture.epsilon, weights.architecture.rms_norm
        self.scale = self._frozen(weights.weight(part))
        self.offset = None if (bias := weights.bias(part)) is None else self._frozen(bias)

    def call(self, x: Tensor) -> Tensor:
        scaled = self._standardised(x) * self.scale
        return scaled if self.offset is None else scaled + self.offset

    def _standardised(self, x: Tensor) -> Tensor:
        if self.rms or not ON_TENSORFLOW:
            x = x if self.rms else x - ops.mean(x, -1, keepdims=True)
            return x * ops.rsqrt(ops.mean(x * x, -1, keepdims=True) + self.epsilon)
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
        return tf.reshape(normal, shape)


def _norm_if_any(weights: Weights, part: str) -> Norm | None:
    return Norm(weights, part) if weights.has(part) else None


def activate(x: Tensor, name: str) -> Tensor:
    if name == "gelu":
        # Spelled so, oneDNN folds it into the product before it. It doesn't fold `ops.gelu`.
        return ((ops.erf(x * 0.5**0.5) + 1.0) * 0.5) * x
    if name in ("silu", "swish"):
        return x * ops.sigmoid(x)
    if name == "relu":
        return ops.relu(x)
    # This one it folds only if its ops' names sort after the product's, "linear".
    with keras.name_scope("tanh_gelu"):
        return ops.gelu(x, approximate=True)


class Embeddings(_Stored):
    """Layer 0: each token's id and its place in its sentence, (tokens,), to (tokens, width).

    With `looked_up`, the caller gives each token's row of the vocabulary's table for its id.
    """

    def __init__(self, checkpoint: Checkpoint, looked_up: bool = False) -> None:
        super().__init__()
        weights = Weights(checkpoint)
        self.words = None if looked_up else self._frozen(weights.weight("words"))
        self.positions = None
        if weights.has("positions"):
            positions = weights.weight("positions")
            # A lone sentence is all of the first type.
            if weights.has("types"):
                positions = positions + weights.weight("types")[0]
            self.positions = self._frozen(positions[checkpoint.architecture.first_position :])
        self.norm = _norm_if_any(weights, "embedding_norm")
        self.projection = Linear(weights, "projection") if weights.has("projection") else None

    def call(self, ids: Tensor, positions: Tensor) -> Tensor:
        x = ids if self.words is None else _gather(self.words, ids)
        if self.positions is not None:
            x = x + _gather(self.positions, positions)
        x = self.norm(x) if self.norm else x
        return self.projection(x) if self.projection else x


class SelfAttention(_Stored):
    """Attention, with rotary positions, a window and shared key heads if the model has them."""

    def __init__(self, checkpoint: Checkpoint, number: int, precision: str) -> None:
        super().__init__(autocast=False)
        self.architecture = checkpoint.architecture
        self.settings = self.architecture.attention[number]
        self.query, self.key, self.value, self.merge = (
            Linear(Weights(checkpoint, number), part, precision)
            for part in ("query", "key", "value", "merge")
        )

    def call(
        self, x: Tensor, layout: Layout, past: KeysAndValues | None = None, keep: bool = False
    ) -> tuple[Tensor, KeysAndValues | None]:
        """(tokens, width) to (outputs, width) and, with `keep`, the tokens' keys and values."""
        asking, positions = x, layout.positions[: ops.shape(x)[0]]
        places = positions
        if layout.outputs is not None:
            asking, places = _gather(x, layout.outputs), _gather(positions, layout.outputs)
        query = self._turned(self.query(asking), places)
        if layout.queries is None and not (keep or past or self.settings.rotary_base):
            return ops.cast(self.merge(self._attend_from_one(query, x, layout)), "float32"), None
        key, value = own = self._turned(self.key(x), positions), self.value(x)
        if past:
            key, value = ops.concatenate([key, past[0]]), ops.concatenate([value, past[1]])
        mixed = self._attend(query, key, value, layout)
        return ops.cast(self.merge(mixed), "float32"), own if keep else None

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, layout: Layout) -> Tensor:
        heads, size = self.architecture.heads, self.architecture.head_size
        key_heads, groups = self.architecture.key_heads, ops.shape(layout.keys)[0]

        def spread(x: Tensor, tokens: Tensor, heads: int) -> Tensor:
            """To (groups, key heads, tokens, size). Heads that share their keys run end to end."""
            rows = tokens[:, None] * heads + ops.arange(heads)[:, None]
            return _gather(ops.reshape(x, (-1, size)), ops.reshape(rows, (groups, key_heads, -1)))

        queries, slots = layout.queries, layout.slots
        if queries is None or slots is None:
            queries, slots = ops.arange(groups)[:, None], ops.arange(groups)
        count = ops.shape(queries)[1]
        key, value = spread(key, layout.keys, key_heads), spread(value, layout.keys, key_heads)
        scores = ops.einsum("bhqd,bhkd->bhqk", spread(query, queries, heads), key)
        shares = self._shares(ops.reshape(scores, (groups, heads, count, -1)), layout)
        mixed = ops.matmul(ops.reshape(shares, ops.shape(scores)), value)
        group, place = slots[:, None] // count, slots[:, None] % count
        rows = (group * heads + ops.arange(heads)) * count + place
        return ops.reshape(_gather(ops.reshape(mixed, (-1, size)), rows), (-1, heads * size))

    def _attend_from_one(self, query: Tensor, x: Tensor, layout: Layout) -> Tensor:
        """With one query a group, no token needs its key or value worked out.

        The query goes back through the key's weights instead, and the value's weights come after
        the average. The key's bias moves all scores alike, so it drops out.
        """
        width, heads = self.architecture.width, self.architecture.heads
        states = ops.cast(_gather(x, layout.keys), self.key.compute_dtype)
        key, value = (ops.reshape(w.kernel, (width, heads, -1)) for w in (self.key, self.value))
        query = ops.reshape(query, (-1, heads, width // heads))
        scores = ops.einsum("bhw,bkw->bhk", ops.einsum("bhd,whd->bhw", query, key), states)
        average = ops.matmul(self._shares(scores[:, :, None], layout)[:, :, 0], states)
        mixed = ops.reshape(ops.einsum("bhw,whd->bhd", average, value), (-1, width))
        return mixed + self.value.bias

    def _shares(self, scores: Tensor, layout: Layout) -> Tensor:
        mask = layout.mask
        if self.settings.window is not None:
            mask = mask & (ops.abs(distances(layout, ops)) <= self.settings.window)
        scaled = ops.cast(scores, "float32") * self.architecture.head_size**-0.5
        return ops.cast(ops.softmax(scaled + ops.where(mask, 0.0, -1e30)[:, None]), scores.dtype)

    def _turned(self, x: Tensor, positions: Tensor) -> Tensor:
        """Rotary positions: a head's dimensions i and i + half turn together, as a point."""
        if not self.settings.rotary_base:
            return x
        size, half = self.architecture.head_size, self.architecture.rotary_size // 2
        pairs, rates = np.arange(half), np.zeros(size, np.float32)
        powers = self.settings.rotary_base ** np.float32(pairs / half).astype(float)
        rates[: 2 * half] = np.tile(1 / powers.astype(np.float32), 2)
        quarter_turn = np.zeros((size, size), np.float32)
        quarter_turn[pairs, pairs + half], quarter_turn[pairs + half, pairs] = 1, -1
        across = ops.matmul(ops.reshape(x, (-1, size)), ops.cast(quarter_turn, x.dtype))
        angles = ops.cast(positions, "float32")[:, None, None] * rates
        along, across = (
            ops.cast(ops.reshape(part, (-1, x.shape[1] // size, size)), "float32")
            for part in (x, across)
        )
        turned = along * ops.cos(angles) + across * ops.sin(angles)
        return ops.cast(ops.reshape(turned, (-1, x.shape[1])), x.dtype)


class TransformerBlock(_Stored):
    """One layer. The model's last one ends in its final norm, as transformers counts layers."""

    def __init__(self, checkpoint: Checkpoint, number: int, precision: str) -> None:
        super().__init__(autocast=False)
        weights, self.architecture = Weights(checkpoint, number), checkpoint.architecture
        self.attention = SelfAttention(checkpoint, number, precision)
        self.attention_norm = _norm_if_any(weights, "attention_norm")
        self.widen, self.narrow = (Linear(weights, part, precision) for part in ("widen", "narrow"))
        self.gate = Linear(weights, "gate", precision) if weights.has("gate") else None
        self.output_norm = Norm(weights, "output_norm")
        last = number == self.architecture.depth - 1
        self.final_norm = _norm_if_any(weights, "final_norm") if last else None

    def call(
        self, x: Tensor, layout: Layout, past: KeysAndValues | None = None, keep: bool = False
    ) -> tuple[Tensor, KeysAndValues | None]:
        """Takes and gives what `SelfAttention` does."""
        norm_first = self.architecture.norm_first
        normal = self.attention_norm(x) if norm_first and self.attention_norm else x
        mixed, kept = self.attention(normal, layout=layout, past=past, keep=keep)
        x = x if layout.outputs is None else _gather(x, layout.outputs)
        y = x + mixed
        if self.attention_norm and not norm_first:
            y = self.attention_norm(y)
            y = self.output_norm(y + self._feed_forward(y))
        else:
            y = y + self._feed_forward(self.output_norm(x if self.architecture.parallel else y))
        return self.final_norm(y) if self.final_norm else y, kept

    def _feed_forward(self, x: Tensor) -> Tensor:
        wide = activate(self.widen(x), self.architecture.activation)
        if self.gate:
            # Flat, or the graph's optimiser would reorder GELU's factors and then not fold it.
            flat = ops.reshape(wide, (-1,)) * ops.reshape(self.gate(x), (-1,))
            wide = ops.reshape(flat, (-1, wide.shape[1]))
        return ops.cast(self.narrow(wide), "float32")


class Network(_Stored):
    """The first `depth` layers of a checkpoint."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        depth: int,
        precision: str = "float32",
        looked_up: bool = False,
    ) -> None:
        super().__init__()
        self.causal = checkpoint.architecture.causal
        self.embeddings = Embeddings(checkpoint, looked_up)
        self.blocks = [TransformerBlock(checkpoint, number, precision) for number in range(depth)]

    def call(
        self, ids: Tensor, lengths: Tensor, first_only: bool = False, chosen: Tensor | None = None
    ) -> Sequence[Tensor]:
        """The states of layers 0 to `depth`, each (tokens, width). Layer 0 is always whole.

        Args:
            ids: The sentences' tokens end to end, (tokens,).
            lengths: How many each sentence has.
            first_only: Give the top layer only at each sentence's first token, which saves nearly
                all its work.
            chosen: Give it only at these tokens, which are in ascending order.
        """
        layout = top = sentence_layout(lengths, self.causal, ops=ops)
        if first_only:
            chosen = layout.keys[:, 0]
        if chosen is not None:
            top = sentence_layout(lengths, self.causal, chosen, first_only, ops)
        states = [self.embeddings(ids, layout.positions)]
        for block in self.blocks:
            states.append(block(states[-1], layout=top if block is self.blocks[-1] else layout)[0])
        return states


class Head(_Stored):
    """A masked model's layer between its last states and its decoder. A causal model has none."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        weights = Weights(checkpoint)
        self.activation = checkpoint.architecture.head_activation
        self.dense, self.norm = Linear(weights, "head_dense"), Norm(weights, "head_norm")

    def call(self, states: Tensor) -> Tensor:
        return self.norm(activate(self.dense(states), self.activation))


class Normaliser(_Stored):
    """Softmax's log denominator over some of the vocabulary: (tokens, features) to (tokens,)."""

    def __init__(self, rows: np.ndarray, bias: np.ndarray, precision: str) -> None:
        super().__init__(dtype=precision)
        self.kernel, self.bias = self._frozen(rows.T), self._frozen(bias)

    def call(self, x: Tensor) -> Tensor:
        logits = ops.cast(_add_bias(ops.matmul(x, self.kernel), self.bias), "float32")
        # oneDNN's softmax is quicker than the exponentials alone.
        return ops.max(logits, -1) - ops.log(ops.max(ops.softmax(logits), -1))
