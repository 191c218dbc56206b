"""From texts to token ids, exactly as transformers' AutoTokenizer gives them."""

import unicodedata
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import TYPE_CHECKING, NamedTuple

import tokenizers

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase


class Tokens(NamedTuple):
    """One text's tokens. One that the tokenizer added has the offsets (0, 0) and no word id."""

    ids: list[int]
    offsets: list[tuple[int, int]]
    word_ids: list[int | None]


@dataclass(frozen=True)
class Settings:
    """What a tokenizer knows besides how to cut a text. `special` maps a role to its token."""

    special: dict[str, str]
    max_tokens: int


class Tokenizer(ABC):
    """It never truncates or pads.

    Attributes:
        start_id: The token that begins a text, or else CLS.
        end_id: The token that ends a text, or else the separator.
        max_tokens: The longest text that the tokenizer says its model takes.
        backend: The `tokenizers` library's object, unless the tokenizer is written in Python.

    Example:
        >>> Checkpoint("bert-base-cased").tokenizer(["The key"])[0].offsets
        [(0, 0), (0, 3), (4, 7), (0, 0)]
    """

    backend: tokenizers.Tokenizer | None = None

    def __init__(self, settings: Settings) -> None:
        ids = {role: self._id(token) for role, token in settings.special.items()}
        self.mask_token, self.max_tokens = settings.special.get("mask"), settings.max_tokens
        self.mask_id, self.unknown_id = ids.get("mask"), ids.get("unk")
        self.start_id = ids.get("bos", ids.get("cls"))
        self.end_id = ids.get("eos", ids.get("sep"))
        self.special_ids = frozenset(ids.values())

    @abstractmethod
    def __call__(self, texts: Sequence[str], special_tokens: bool = True) -> list[Tokens]:
        """Each text's ids, with the characters and the word that each stands for."""

    @abstractmethod
    def ids(self, texts: Sequence[str], special_tokens: bool = True) -> list[list[int]]:
        """The ids alone, which is quicker."""

    @abstractmethod
    def token(self, number: int) -> str:
        """The token with this id, as the vocabulary spells it."""

    @abstractmethod
    def _id(self, token: str) -> int: ...


class FastTokenizer(Tokenizer):
    backend: tokenizers.Tokenizer

    def __init__(self, backend: tokenizers.Tokenizer, settings: Settings) -> None:
        self.backend = backend
        backend.no_truncation()
        backend.no_padding()
        super().__init__(settings)

    def __call__(self, texts: Sequence[str], special_tokens: bool = True) -> list[Tokens]:
        rows = self.backend.encode_batch(list(texts), add_special_tokens=special_tokens)
        return [Tokens(row.ids, row.offsets, row.word_ids) for row in rows]

    def ids(self, texts: Sequence[str], special_tokens: bool = True) -> list[list[int]]:
        rows = self.backend.encode_batch_fast(list(texts), add_special_tokens=special_tokens)
        return [row.ids for row in rows]

    def token(self, number: int) -> str:
        return str(self.backend.id_to_token(number))

    def _id(self, token: str) -> int:
        if (number := self.backend.token_to_id(token)) is None:
            raise ValueError(f"its vocabulary lacks {token}")
        return number


class SlowTokenizer(Tokenizer):
    """One written in Python, such as FlauBERT's. It keeps no offsets, so they are worked out."""

    def __init__(self, inner: "PreTrainedTokenizerBase", settings: Settings) -> None:
        self._inner = inner
        super().__init__(settings)

    def __call__(self, texts: Sequence[str], special_tokens: bool = True) -> list[Tokens]:
        return [self._tokens(text, special_tokens) for text in texts]

    def ids(self, texts: Sequence[str], special_tokens: bool = True) -> list[list[int]]:
        return [
            self._inner(text, add_special_tokens=special_tokens, verbose=False)["input_ids"]
            for text in texts
        ]

    def token(self, number: int) -> str:
        return str(self._inner.convert_ids_to_tokens(number))

    def _id(self, token: str) -> int:
        return int(self._inner.convert_tokens_to_ids([token])[0])

    def _tokens(self, text: str, special_tokens: bool) -> Tokens:
        row = self._inner(
            text, add_special_tokens=special_tokens, return_special_tokens_mask=True, verbose=False
        )
        ids, added = row["input_ids"], row["special_tokens_mask"]
        spellings = ["" if a else self._spelling(i) for i, a in zip(ids, added, strict=True)]
        offsets = _align(text, spellings)
        spaces = [at for at, character in enumerate(text) if character.isspace()]
        words = [bisect_right(spaces, start) for start, _ in offsets]
        return Tokens(ids, offsets, [None if a else w for w, a in zip(words, added, strict=True)])

    def _spelling(self, number: int) -> str:
        token = self.token(number)
        if number != self.unknown_id:
            spelled = self._inner.convert_tokens_to_string([token]).removeprefix("##")
            # One byte of a character spells nothing by itself.
            if spelled or token.isascii() or token == "▁":
                return str(spelled)
        return "\N{REPLACEMENT CHARACTER}"


def _align(text: str, spellings: Sequence[str]) -> list[tuple[int, int]]:
    """The span of the text that each token spells, whatever became of case, accents and spaces."""

    def letters(parts: Sequence[str]) -> tuple[list[str], list[int]]:
        found = [
            (letter, at)
            for at, part in enumerate(parts)
            for letter in unicodedata.normalize("NFKD", part.casefold())
            if not letter.isspace() and not unicodedata.combining(letter)
        ]
        return [letter for letter, _ in found], [at for _, at in found]

    (written, places), (spelled, owners) = letters(text), letters(spellings)
    covered: list[list[int]] = [[] for _ in spellings]
    for _, a, b, c, d in SequenceMatcher(None, written, spelled, autojunk=False).get_opcodes():
        for step, owner in enumerate(owners[c:d]):
            covered[owner] += [places[a + step]] if b - a == d - c else places[a:b]
    return [(span[0], span[-1] + 1) if span else (0, 0) for span in covered]
