"""The error for anything that the user can put right."""

from collections.abc import Collection
from pathlib import Path


class InputError(ValueError):
    """Bad input or settings. The command line prints the message alone and exits 2."""

    def __init__(self, message: str, path: Path | None = None, line: int | None = None) -> None:
        place = f"{path}, line {line}" if line else path
        super().__init__(f"{place}: {message}" if path else message)


def first_line(cause: object) -> str:
    """As much of a library's error as fits in one of ours."""
    return str(cause).strip().partition("\n")[0][:300]


def require_choice(what: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"unknown {what} {value!r}; choose from {', '.join(choices)}")


def require_at_least(minimum: int, **settings: float | None) -> None:
    """Check each setting that is not None, naming it by its keyword."""
    for name, value in settings.items():
        if value is not None and not value >= minimum:
            raise InputError(f"{name.replace('_', ' ')} must be at least {minimum}, not {value}")


def require_seed(seed: int) -> None:
    if not 0 <= seed < 2**31:
        raise InputError(f"the seed must be from 0 to {2**31 - 1}, not {seed}")
