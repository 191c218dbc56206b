"""The words that BLM files use for truth values and for the parts of a split."""

from pathlib import Path

from tfblm.errors import InputError

TRAIN, VALIDATION, TEST = "train", "validation", "test"
PARTS = {
    "train": TRAIN,
    "training": TRAIN,
    "dev": VALIDATION,
    "development": VALIDATION,
    "val": VALIDATION,
    "valid": VALIDATION,
    "validation": VALIDATION,
    "test": TEST,
    "testing": TEST,
}

# A spreadsheet saves truth values in its own language.
_TRUE = frozenset(["true", "vrai", "wahr", "vero", "verdadero", "waar", "sant", "sand", "sann"])
_FALSE = frozenset(["false", "faux", "falsch", "falso", "onwaar", "falskt", "falsk", "usann"])
TRUTH = dict.fromkeys([*_TRUE, "1", "1.0", "t", "y", "yes"], True) | dict.fromkeys(
    [*_FALSE, "0", "0.0", "f", "n", "no"], False
)
_RIGHT_LABELS = _TRUE | {"correct"}


def marks(values: list[str], labels: list[str], path: Path, line: int | None) -> list[bool]:
    """Which candidates are marked right, by their truth value or by their label."""
    try:
        return [
            TRUTH[value.lower() or "false"] or label.lower() in _RIGHT_LABELS
            for value, label in zip(values, labels, strict=True)
        ]
    except KeyError as error:
        raise InputError(f"{error.args[0]!r} is neither true nor false", path, line) from None


def part_named(cell: str, path: Path, line: int) -> str:
    if cell.lower() not in PARTS:
        raise InputError(f"the split {cell!r} is none of train, validation and test", path, line)
    return PARTS[cell.lower()]
