"""Sentence vectors from any other model that transformers knows, through PyTorch."""

import pickle
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError

from tfblm.encoders.checkpoint import Checkpoint
from tfblm.encoders.pooling import average
from tfblm.encoders.protocol import Batch, SentenceEncoder, TextError, View
from tfblm.encoders.transformer import PRECISIONS
from tfblm.encoders.unknown import require_readable
from tfblm.errors import InputError, first_line, require_choice

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_BATCH_TOKENS = 1024
_LOADING_ERRORS = (OSError, EOFError, ValueError, RuntimeError, SafetensorError, pickle.PickleError)


class TorchTransformer(SentenceEncoder):
    """Code that comes with a model is never run. Of an encoder-decoder, the encoder is read."""

    transient = ("_model",)

    def __init__(self, name: str, precision: str = "float32") -> None:
        require_choice("precision", precision, PRECISIONS)
        self.name, self.checkpoint, self.precision = name, Checkpoint(name), precision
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

    def encode(self, sentences: Sequence[str], views: Sequence[View]) -> Iterator[Batch]:
        """The mean takes in the special tokens too. For CLS, see `summary_position`."""
        start = time.perf_counter()
        tokenizer, position = self.checkpoint.tokenizer, self.summary_position
        _ = self._model
        self.loading_seconds += time.perf_counter() - start

        limits = tokenizer.max_tokens, getattr(self._config, "max_position_embeddings", 0)
        limit = min(limit for limit in limits if limit > 0)
        ids = tokenizer.ids(sentences)
        require_readable(tokenizer, sentences, ids)
        # Batches of one length need no padding, for which many of these models have no token.
        by_length = defaultdict(list)
        for row, tokens in enumerate(ids):
            if not 0 < len(tokens) <= limit:
                problem = f"has {len(tokens)} tokens, and the model takes 1 to {limit}"
                raise TextError(sentences[row], problem)
            by_length[len(tokens)].append(row)

        def batches() -> Iterator[Batch]:
            for length, members in by_length.items():
                size = max(1, _BATCH_TOKENS // length)
                for rows in (members[i : i + size] for i in range(0, len(members), size)):
                    states = self._states([ids[row] for row in rows])
                    pooled = [
                        average(states[v.layer], v.pooling)
                        if v.pooling != "cls"
                        else states[v.layer][:, position]
                        for v in views
                    ]
                    yield np.array(rows), np.stack(pooled, axis=1)

        return batches()

    @cached_property
    def summary_position(self) -> int:
        """Where CLS is read: 0 if that is a special token that sees the sentence, or else -1.

        In a causal model such as GPT-2 only the last token has seen it all, and XLNet and T5 put
        their special tokens last. Configurations don't say which models are causal, so this tries.
        """
        [encoded] = self.checkpoint.tokenizer(["a b c"])
        if encoded.word_ids[0] is not None:
            return -1
        first, *rest = encoded.ids
        one, other = (self._states([[first, *tail]])[-1] for tail in (rest, [first] * len(rest)))
        return -1 if np.allclose(one[0, 0], other[0, 0], rtol=1e-5, atol=1e-6) else 0

    def _states(self, ids: list[list[int]]) -> list[np.ndarray]:
        """(sentences, tokens, width) for each layer."""
        import torch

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
        from transformers import AutoModel
        from transformers.utils import logging

        self.checkpoint.fetch_weights()
        # It would list the weights of the task's head, which are rightly left out.
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            model, loading = AutoModel.from_pretrained(
                self.checkpoint.folder,
                dtype=getattr(torch, self.precision),
                trust_remote_code=False,
                weights_only=True,
                # Left open, a configuration could name an attention kernel to download and run.
                attn_implementation="eager",
                output_loading_info=True,
            )
        except _LOADING_ERRORS as error:
            raise self._unusable(error) from None
        # transformers would fill these in at random.
        unread = ("pooler.", "decoder.") if self._config.is_encoder_decoder else "pooler."
        if missing := sorted(k for k in loading["missing_keys"] if not k.startswith(unread)):
            raise InputError(f"the model {self.checkpoint.name} has no weight {missing[0]}")
        model = model.get_encoder() if self._config.is_encoder_decoder else model
        return model.eval().to("cuda" if torch.cuda.is_available() else "cpu")

    def _unusable(self, cause: object) -> InputError:
        name = self.checkpoint.name
        return InputError(f"{name} can't be used as a text encoder: {first_line(cause)}")
