"""Token states from any other model that transformers knows, through PyTorch."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tfblm.encoders.token_encoder import Rows, States, TokenEncoder
from tfblm.encoders.torch_model import load_torch_model, longest_input, torch_config, unusable

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_BATCH_TOKENS = 1024


class TorchTransformer(TokenEncoder):
    """Code that comes with a model is never run. Of an encoder-decoder, the encoder is read."""

    transient = ("_model",)
    _causal: bool | None = None

    def __init__(self, name: str, precision: str = "float32") -> None:
        super().__init__(name, precision)
        self._config = torch_config(self.checkpoint)
        try:
            self.width: int = self._config.hidden_size
            self.depth: int = self._config.num_hidden_layers
        except AttributeError as error:
            raise unusable(self.checkpoint, error) from None

    @cached_property
    def identity(self) -> str:
        return f"torch@{self.checkpoint.revision} {self.precision}"

    @property
    def max_tokens(self) -> int:
        return longest_input(self.checkpoint, self._config)

    @property
    def causal(self) -> bool:
        """Configurations don't say which models are causal, so this tries."""
        if self._causal is None:
            [[first, *rest]] = self._tokenizer().ids(["a b c"])
            tails = rest, [first] * len(rest)
            one, other = (self._forward([[first, *tail]])[-1][0, 0] for tail in tails)
            self._causal = np.allclose(one, other, rtol=1e-5, atol=1e-6)
        return self._causal

    @property
    def summary_position(self) -> int:
        """XLNet and T5 begin with an ordinary word, and put their special tokens last."""
        [tokens] = self._tokenizer()(["a b c"])
        return super().summary_position if tokens.word_ids[0] is None else -1

    def states(self, ids: Rows, layers: tuple[int, ...], wanted: Rows | None) -> Iterator[States]:
        # Batches of one length need no padding, for which many of these models have no token.
        by_length = defaultdict(list)
        for row, tokens in enumerate(ids):
            by_length[len(tokens)].append(row)
        for length, members in by_length.items():
            size = max(1, _BATCH_TOKENS // length)
            for rows in (members[i : i + size] for i in range(0, len(members), size)):
                every = self._forward([ids[row] for row in rows])
                states = [every[layer].reshape(-1, self.width) for layer in layers]
                if wanted:
                    chosen = [i * length + p for i, row in enumerate(rows) for p in wanted[row]]
                    states = [layer[chosen] for layer in states]
                yield np.array(rows), states

    def _forward(self, ids: Rows) -> list[np.ndarray]:
        """(sentences, tokens, width) for each layer."""
        from tfblm.backend import torch

        with self._loading():
            model, tokens = self._model, torch.tensor(ids)
        try:
            with torch.inference_mode():
                states = model(
                    input_ids=tokens.to(model.device),
                    attention_mask=torch.ones_like(tokens, device=model.device),
                    output_hidden_states=True,
                ).hidden_states
        except (TypeError, ValueError, AttributeError, IndexError) as error:
            raise unusable(self.checkpoint, error) from None
        if [s.shape for s in states] != [(*tokens.shape, self.width)] * (self.depth + 1):
            raise unusable(
                self.checkpoint, "its layers don't all give one vector a token, equally wide"
            )
        return [state.float().cpu().numpy() for state in states]

    @cached_property
    def _model(self) -> "PreTrainedModel":
        return load_torch_model(self.checkpoint, self.precision)
