"""Checking a definition's tables, so that every mistake is named by its key."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from tfblm.errors import InputError
from tfblm.io.records import to_json

Hints = dict[str, Any]
"""Each key that a table may have, and its type."""


@contextmanager
def at(key: str) -> Iterator[None]:
    """Say where in the definition an `InputError` from this block belongs."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def hints_of(source: Callable[..., Any], *but: str) -> Hints:
    """A function's parameters or a dataclass's fields: a definition takes what the API takes."""
    return {k: hint for k, hint in get_type_hints(source).items() if k not in (*but, "return")}


def require_known(key: str, name: str, known: Collection[str], what: str = "key") -> None:
    if name not in known:
        close = get_close_matches(name, known, n=1, cutoff=0.75)
        advice = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
        raise InputError(f"{key}: unknown {what} {name!r}; {advice if known else 'there is none'}")


def table_at(key: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{key}: must be a table, not {value!r}")
    return value


def typed(key: str, value: Any, hint: Any) -> Any:
    """`value` as this type. Nothing is coerced but a list to a tuple and an integer to a float."""
    if hint is dict:
        return table_at(key, value)
    try:
        return TypeAdapter(hint).validate_json(to_json(value), strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{key}: {first['msg'].lower()}, not {first['input']!r}") from None
    except ValueError:
        raise InputError(f"{key}: must be finite, not {value}") from None


def checked(
    key: str, table: Any, hints: Mapping[str, Any], required: Collection[str] = ()
) -> dict[str, Any]:
    """The table at `key`, once it has only known keys, of the right types."""
    prefix = f"{key}." if key else ""
    for name in table_at(key, table):
        require_known(prefix + name, name, hints)
    for name in required:
        if name not in table:
            raise InputError(f"{prefix}{name}: missing")
    return {name: typed(prefix + name, value, hints[name]) for name, value in table.items()}
