"""Refusing text that a tokenizer can't spell. Its vectors would say nothing but its length."""

from collections.abc import Sequence

from tfblm.encoders.protocol import TextError
from tfblm.encoders.tokenizer import Tokenizer


def require_readable(
    tokenizer: Tokenizer,
    texts: Sequence[str],
    ids: Sequence[Sequence[int]],
    allowed: int = 0,
) -> None:
    """Refuse the first text that is mostly unknown tokens, if more than are `allowed` are."""
    shares = zip(texts, (unknown_share(tokenizer, row) for row in ids), strict=True)
    unreadable = [(text, share) for text, share in shares if share]
    if len(unreadable) > allowed:
        text, share = unreadable[0]
        raise TextError(
            text,
            f"is text that the encoder can't read: {share}; choose a model that knows its script",
        )


def unknown_share(tokenizer: Tokenizer, ids: Sequence[int]) -> str | None:
    """If most of the tokens that stand for words are the unknown one, this says how many.

    Punctuation and the marks of a word's start are known in any script, and so don't count.
    """
    marker = tokenizer.unknown_id
    # In GPT-2 the end of a text is the unknown token too, and is never needed for spelling.
    if marker is None or marker not in ids or marker in (tokenizer.start_id, tokenizer.end_id):
        return None
    tokens = [tokenizer.token(i) for i in ids if i not in tokenizer.special_ids]
    unknown, known = ids.count(marker), sum(any(map(str.isalnum, token)) for token in tokens)
    if unknown <= known:
        return None
    return f"{unknown} of its {unknown + known} tokens are unknown ({tokenizer.token(marker)})"
