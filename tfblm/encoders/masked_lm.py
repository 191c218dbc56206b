"""How well words fill a gap in a sentence, by a BERT-family model's masked-word head."""

from collections.abc import Sequence

import numpy as np

from tfblm.encoders.checkpoint import Checkpoint
from tfblm.encoders.protocol import Word
from tfblm.encoders.transformer import Transformer
from tfblm.errors import InputError
from tfblm.io.progress import progress

# A head's dense layer, its normalisation and its decoder.
_HEADS = {
    "cls.predictions.transform.dense": (
        "cls.predictions.transform.LayerNorm",
        "cls.predictions.decoder",
    ),
    "vocab_transform": ("vocab_layer_norm", "vocab_projector"),
    "lm_head.dense": ("lm_head.layer_norm", "lm_head.decoder"),
    "generator_predictions.dense": ("generator_predictions.LayerNorm", "generator_lm_head"),
}


def score_words(model: str, gaps: Sequence[tuple[str, str]], words: Sequence[str]) -> np.ndarray:
    """The logit of each word in each gap, (gaps, words). A gap is the text before and after it.

    A word that is not a single token of the model can't fill one mask, and gets -inf.
    """
    encoder = Transformer(model)
    checkpoint = encoder.checkpoint
    tokenizer, mask = checkpoint.tokenizer, checkpoint.tokenizer.mask_token
    dense = next((name for name in _HEADS if f"{name}.weight" in checkpoint), None)
    if dense is None or mask is None:
        raise InputError(f"{model} is not a masked language model: it has no head to predict words")

    # The space makes RoBERTa's tokenizer read a word as it would inside a sentence.
    pieces = tokenizer.ids([f" {word}" for word in words], special_tokens=False)
    whole = [i for i, ids in enumerate(pieces) if len(ids) == 1 and ids != [tokenizer.unknown_id]]
    masks = [
        Word((before, mask, after), 1, before + mask + after, len(before), len(before + mask))
        for before, after in gaps
    ]
    states = np.empty((len(gaps), encoder.width), np.float32)
    with progress("filling gaps", len(gaps), "sentences") as advance:
        for positions, layers in encoder.encode_words(masks):
            states[positions] = layers[:, -1]
            advance(len(positions))
    scores = np.full((len(gaps), len(words)), -np.inf, np.float32)
    scores[:, whole] = _logits(checkpoint, dense, states, [pieces[i][0] for i in whole])
    return scores


def _logits(checkpoint: Checkpoint, dense: str, states: np.ndarray, ids: list[int]) -> np.ndarray:
    """The last layer's states, (gaps, width), to the logits of these tokens alone, (gaps, ids)."""
    from tfblm.backend import keras
    from tfblm.encoders.network import Linear, Norm, activate

    norm, decoder = _HEADS[dense]
    architecture = checkpoint.architecture
    # The other families' heads use GELU whatever the configuration says.
    activation = (
        architecture.activation if architecture.family in ("bert", "distilbert") else "gelu"
    )
    hidden = Norm(checkpoint, norm)(activate(Linear(checkpoint, dense)(states), activation))

    def stored(name: str, tied_to: str) -> np.ndarray:
        return checkpoint.tensor(name if name in checkpoint else tied_to)[ids]

    weight = stored(f"{decoder}.weight", "embeddings.word_embeddings.weight")
    bias = stored(f"{decoder}.bias", f"{decoder.removesuffix('.decoder')}.bias")
    return np.asarray(keras.ops.convert_to_numpy(hidden) @ weight.T + bias)
