"""Refusing text that a tokenizer can't spell. Its vectors would say nothing but its length."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from tfblm.encoders.protocol import TextError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


def require_readable(
    tokenizer: "PreTrainedTokenizerBase",
    texts: Sequence[str],
    ids: Sequence[Sequence[int]],
    allowed: int = 0,
) -> None:
    """Refuse the first text that is mostly unknown tokens, if more than are `allowed` are."""
    errors = list(filter(None, map(partial(_unreadable, tokenizer), texts, ids)))
    if len(errors) > allowed:
        raise errors[0]


def _unreadable(
    tokenizer: "PreTrainedTokenizerBase", text: str, ids: Sequence[int]
) -> TextError | None:
    """Of the tokens that stand for words, at most half may be the unknown one.

    Punctuation and the marks of a word's start are known in any script, and so don't count.
    """
    # In GPT-2 the end of a text is the unknown token too, and is never needed for spelling.
    unknown = ids.count(tokenizer.unk_token_id)
    if unknown and tokenizer.unk_token_id not in (tokenizer.bos_token_id, tokenizer.eos_token_id):
        tokens = tokenizer.convert_ids_to_tokens(list(ids), skip_special_tokens=True)
        if unknown > (known := sum(any(map(str.isalnum, token)) for token in tokens)):
            return TextError(
                text,
                f"is text that the encoder can't read: {unknown} of its {unknown + known} tokens "
                f"are unknown ({tokenizer.unk_token}); choose a model that knows its script",
            )
    return None
