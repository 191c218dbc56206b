"""Token states from any other model that transformers knows, through PyTorch."""

import copy
import pickle
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError

from tfblm.encoders.checkpoint import Untrained
from tfblm.encoders.token_encoder import Rows, States, TokenEncoder
from tfblm.errors import InputError, first_line

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_BATCH_TOKENS = 1024
_LOADING_ERRORS = (OSError, EOFError, ValueError, RuntimeError, SafetensorError, pickle.PickleError)


class TorchTransformer(TokenEncoder):
    """Code that comes with a model is never run. Of an encoder-decoder, the encoder is read."""

    transient = ("_model",)
    _causal: bool | None = None

    def __init__(self, name: str, precision: str = "float32") -> None:
        super().__init__(name, precision)
        if not find_spec("torch"):
            raise InputError(
                f"{name} needs PyTorch, since its {self.checkpoint.unsupported_setting}: "
                "pip install 'tfblm[torch]'"
            )
        from transformers import CONFIG_MAPPING, AutoConfig

        if self.checkpoint.family not in CONFIG_MAPPING:
            raise InputError(
                f"transformers doesn't know {name}'s model_type, {self.checkpoint.family}, and "
                "tfblm never runs a model's own code; bring its vectors as an .npz file"
            )
        try:
            self._config = AutoConfig.from_pretrained(
                self.checkpoint.folder, trust_remote_code=False
            )
            self.width: int = self._config.hidden_size
            self.depth: int = self._config.num_hidden_layers
        except (AttributeError, ValueError) as error:
            raise self._unusable(error) from None

    @cached_property
    def identity(self) -> str:
        return f"torch@{self.checkpoint.revision} {self.precision}"

    @property
    def max_tokens(self) -> int:
        positions = getattr(self._config, "max_position_embeddings", 0)
        return min(limit for limit in (self._tokenizer().max_tokens, positions) if limit > 0)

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
        import torch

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
            raise self._unusable(error) from None
        if [s.shape for s in states] != [(*tokens.shape, self.width)] * (self.depth + 1):
            raise self._unusable("its layers don't all give one vector a token, equally wide")
        return [state.float().cpu().numpy() for state in states]

    @cached_property
    def _model(self) -> "PreTrainedModel":
        import torch
        from transformers.utils import logging

        # It would list the weights of the task's head, which are rightly left out.
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            model = self._load(
                dtype=getattr(torch, self.precision),
                trust_remote_code=False,
                # Left open, a configuration could name an attention kernel to download and run.
                attn_implementation="eager",
            )
        except _LOADING_ERRORS as error:
            raise self._unusable(error) from None
        model = model.get_encoder() if self._config.is_encoder_decoder else model
        return model.eval().to("cuda" if torch.cuda.is_available() else "cpu")

    def _load(self, **options: object) -> "PreTrainedModel":
        import torch
        from transformers import AutoModel

        if isinstance(self.checkpoint, Untrained):
            # Each family knows what its weights start from: Gemma's norms, for one, from 0.
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(self.checkpoint.seed)
                return AutoModel.from_config(copy.deepcopy(self._config), **options)
        self.checkpoint.fetch_weights()
        model, loading = AutoModel.from_pretrained(
            self.checkpoint.folder, weights_only=True, output_loading_info=True, **options
        )
        # transformers would fill these in at random.
        unread = ("pooler.", "decoder.") if self._config.is_encoder_decoder else "pooler."
        if missing := sorted(k for k in loading["missing_keys"] if not k.startswith(unread)):
            raise InputError(f"the model {self.checkpoint.name} has no weight {missing[0]}")
        return model

    def _unusable(self, cause: object) -> InputError:
        name = self.checkpoint.name
        return InputError(f"{name} can't be used as a text encoder: {first_line(cause)}")
