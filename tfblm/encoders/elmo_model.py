"""ELMoForManyLangs as Keras models, with its torch weights in Keras's order."""

from collections.abc import Mapping

import numpy as np

from tfblm.backend import keras
from tfblm.encoders.elmo_folder import ElmoConfig, LstmSettings

layers, ops = keras.layers, keras.ops

State = Mapping[str, np.ndarray]

# Every weight is overwritten, and drawing 90 million random ones takes seconds.
_BLANK = "zeros"


class ProjectedLstmCell(keras.layers.Layer):
    """An LSTM step with a clipped cell, whose output is projected and clipped."""

    def __init__(self, settings: LstmSettings) -> None:
        super().__init__()
        self.cell_clip, self.output_clip = settings.cell_clip, settings.proj_clip
        self.output_size = width = settings.projection_dim
        self.state_size = [width, settings.dim]
        self.kernel = self.add_weight((2 * width, 4 * settings.dim), _BLANK)
        self.bias = self.add_weight((4 * settings.dim,), _BLANK)
        self.projection = self.add_weight((settings.dim, width), _BLANK)
        self.built = True

    def call(
        self, inputs: keras.KerasTensor, states: list[keras.KerasTensor]
    ) -> tuple[keras.KerasTensor, list[keras.KerasTensor]]:
        output, cell = states
        gates = ops.matmul(ops.concatenate([inputs, output], -1), self.kernel) + self.bias
        write, keep, candidate, read = ops.split(gates, 4, -1)
        cell = ops.sigmoid(write) * ops.tanh(candidate) + ops.sigmoid(keep) * cell
        cell = _clip(cell, self.cell_clip)
        output = ops.matmul(ops.sigmoid(read) * ops.tanh(cell), self.projection)
        output = _clip(output, self.output_clip)
        return output, [output, cell]


def token_model(config: ElmoConfig, words: int, characters: int) -> keras.Model:
    """Word ids (n,) and character ids (n, length) -> (n, projection_dim)."""
    settings = config.token_embedder
    word_ids = keras.Input((), dtype="int32")
    character_ids = keras.Input((None,), dtype="int32")

    word = layers.Embedding(words, settings.word_dim, _BLANK, name="word_emb_layer")(word_ids)
    spelling = layers.Embedding(characters, settings.char_dim, _BLANK, name="char_emb_layer")(
        character_ids
    )
    pooled = []
    for i, (width, count) in enumerate(settings.filters):
        convolve = layers.Conv1D(count, width, kernel_initializer=_BLANK, name=f"convolutions.{i}")
        pooled.append(ops.max(convolve(spelling), axis=1))
    x = layers.Activation(settings.activation)(ops.concatenate(pooled, -1))
    for i in range(settings.n_highway):
        both = _dense(2 * x.shape[-1], f"highways._layers.{i}")(x)
        change, gate = ops.split(both, 2, -1)
        gate = ops.sigmoid(gate)
        x = gate * x + (1 - gate) * ops.relu(change)
    token = _dense(config.encoder.projection_dim, "projection")(ops.concatenate([word, x], -1))
    return keras.Model([word_ids, character_ids], token)


def direction_model(settings: LstmSettings) -> keras.Model:
    """One direction's LSTMs: (n, steps, projection_dim) -> (n, steps, layers, projection_dim)."""
    x = tokens = keras.Input((None, settings.projection_dim))
    outputs = []
    for layer in range(settings.n_layers):
        states = layers.RNN(ProjectedLstmCell(settings), return_sequences=True)(x)
        x = states + x if layer else states
        outputs.append(x)
    return keras.Model(tokens, ops.stack(outputs, axis=2))


def set_token_weights(model: keras.Model, state: State) -> None:
    """The layers are named after the original's modules."""
    for layer in model.layers:
        if isinstance(layer, layers.Embedding):
            layer.set_weights([state[f"{layer.name}.embedding.weight"]])
        elif layer.weights:
            # Torch's axes are Keras's in reverse, for dense layers and convolutions alike.
            layer.set_weights([state[f"{layer.name}.weight"].T, state[f"{layer.name}.bias"]])


def set_direction_weights(model: keras.Model, state: State, direction: str) -> None:
    for i, lstm in enumerate(layer for layer in model.layers if layer.weights):
        name = f"{direction}_layer_{i}"
        kernels = [state[f"{name}.{part}_linearity.weight"].T for part in ("input", "state")]
        bias = state[f"{name}.state_linearity.bias"]
        lstm.set_weights([np.vstack(kernels), bias, state[f"{name}.state_projection.weight"].T])


def _dense(units: int, name: str) -> keras.Layer:
    return layers.Dense(units, kernel_initializer=_BLANK, name=name)


def _clip(x: keras.KerasTensor, limit: float) -> keras.KerasTensor:
    """A limit of 0 means none, as in the original."""
    return ops.clip(x, -limit, limit) if limit else x
