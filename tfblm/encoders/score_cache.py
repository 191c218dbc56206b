"""The disk cache of token scores: an SQLite file for each model, precision, method and start token.

A row is a text's key, and a CRC-32 followed by each token's log-probability and offsets. Each batch
is one transaction, so a kill loses only the batch in hand, and processes can share the file.
"""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field

import numpy as np

from tfblm.encoders.readings import Text
from tfblm.io.files import cache_folder
from tfblm.io.writing import warn_of_cache

FORMAT = 1

_TABLE = "CREATE TABLE IF NOT EXISTS scores (key BLOB PRIMARY KEY, tokens BLOB) WITHOUT ROWID"
_TOKEN = np.dtype([("log_probability", "<f4"), ("offsets", "<i4", 2)])
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


@dataclass(frozen=True, slots=True, eq=False)
class TokenScores:
    """A text's scored tokens.

    Attributes:
        log_probabilities: In nats, (tokens,).
        offsets: Each token's start and end in characters, (tokens, 2), without white space.
        skipped: Why the text has no scores, if it has none: "too long", "unknown tokens",
            "not one token" or "no tokens".
    """

    log_probabilities: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    offsets: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.int32))
    skipped: str | None = None

    @property
    def total(self) -> float:
        """The sum of the log-probabilities, or NaN for a skipped text."""
        return float("nan" if self.skipped else self.log_probabilities.sum(dtype=float))


class ScoreCache:
    """Damaged rows are passed over. If the file can't be used, the work goes on without it."""

    def __init__(self, settings: str) -> None:
        self.path = cache_folder() / f"scores-v{FORMAT}" / f"{_digest(settings).hex()}.sqlite"
        self._writable = True

    def read(self, texts: Sequence[Text]) -> dict[Text, TokenScores]:
        found = {}
        with self._tolerating_faults(), self._transaction() as database:
            for text in texts:
                key = _key(text)
                row = database.execute("SELECT tokens FROM scores WHERE key = ?", [key]).fetchone()
                if row and isinstance(row[0], bytes) and row[0] == _sealed(key, row[0][4:]):
                    tokens = np.frombuffer(row[0], _TOKEN, offset=4)
                    found[text] = TokenScores(tokens["log_probability"], tokens["offsets"])
        return found

    def write(self, scores: Mapping[Text, TokenScores]) -> None:
        rows = []
        for text, score in scores.items():
            tokens = np.empty(len(score.offsets), _TOKEN)
            tokens["log_probability"], tokens["offsets"] = score.log_probabilities, score.offsets
            rows.append((key := _key(text), _sealed(key, tokens.tobytes())))
        if rows and self._writable:
            with self._tolerating_faults(), self._transaction() as database:
                database.executemany("INSERT OR REPLACE INTO scores VALUES (?, ?)", rows)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
            database.execute(_TABLE)
            yield database

    @contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if isinstance(error, sqlite3.Error) and error.sqlite_errorcode & 0xFF in _DAMAGE:
                with suppress(OSError):
                    self.path.unlink()
            elif self._writable:
                self._writable = False
                cause = error if isinstance(error, OSError) else OSError(None, str(error))
                warn_of_cache(cache_folder(), cause)


def _key(text: Text) -> bytes:
    return _digest(f"{text.span}\n{text.text}")


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]


def _sealed(key: bytes, tokens: bytes) -> bytes:
    return zlib.crc32(key + tokens).to_bytes(4, "little") + tokens
