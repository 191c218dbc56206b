"""Refusing text that a tokenizer can't spell. Its vectors would say nothing but its length."""

from collections.abc import Sequence
from functools import partial

from tfblm.encoders.protocol import TextError
from tfblm.encoders.tokenizer import Tokenizer


def require_readable(
    tokenizer: Tokenizer,
    texts: Sequence[str],
    ids: Sequence[Sequence[int]],
    allowed: int = 0,
) -> None:
    """Refuse the first text that is mostly unknown tokens, if more than are `allowed` are."""
    errors = list(filter(None, map(partial(_unreadable, tokenizer), texts, ids)))
    if len(errors) > allowed:
        raise errors[0]


def _unreadable(tokenizer: Tokenizer, text: str, ids: Sequence[int]) -> TextError | None:
    """Of the tokens that stand for words, at most half may be the unknown one.

    Punctuation and the marks of a word's start are known in any script, and so don't count.
    """
    # In GPT-2 the end of a text is the unknown token too, and is never needed for spelling.
    marker = tokenizer.unknown_id
    if marker in ids and marker not in (None, tokenizer.start_id, tokenizer.end_id):
        unknown = ids.count(marker)
        tokens = [tokenizer.token(i) for i in ids if i not in tokenizer.special_ids]
        if unknown > (known := sum(any(map(str.isalnum, token)) for token in tokens)):
            return TextError(
                text,
                f"is text that the encoder can't read: {unknown} of its {unknown + known} tokens "
                f"are unknown ({tokenizer.token(marker)}); choose a model that knows its script",
            )
    return None
