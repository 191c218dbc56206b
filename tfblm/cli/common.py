"""Options and output that the commands share."""

import contextlib
import io
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from tfblm.errors import InputError

Result = TypeVar("Result")

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Out = Annotated[
    Path | None, typer.Option(help="The run folder.", show_default="a new folder under runs/")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the file named by --out.")]
Encoder = Annotated[
    str | None,
    typer.Option(help="A model's name or folder.", show_default="bert-base-multilingual-cased"),
]
Layer = Annotated[int | None, typer.Option(help="0 is the embeddings.", show_default="the last")]
Precision = Annotated[str, typer.Option(help="float32, or bfloat16: faster and less exact.")]


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's `locals()` as keywords, less those that are left to their defaults."""
    return {k: v for k, v in arguments.items() if v is not None and k != "as_json"}


def pairs(option: str, values: list[str] | None) -> dict[str, list[str]]:
    """["sv=a", "sv=b"] -> {"sv": ["a", "b"]}."""
    found: dict[str, list[str]] = {}
    for value in values or ():
        name, _, item = (part.strip() for part in value.partition("="))
        if not name or not item:
            raise InputError(f"{option} takes NAME=VALUE, not {value!r}; see --help")
        found.setdefault(name, []).append(item)
    return found


def single(option: str, values: list[str] | None) -> dict[str, str]:
    """As `pairs`, where each name has one value."""
    found = pairs(option, values)
    for name, items in found.items():
        if len(set(items)) > 1:
            raise InputError(f"{option} gives {name} twice: {' and '.join(items)}")
    return {name: items[0] for name, items in found.items()}


def report(work: Callable[[], Result], show: Callable[[Result], None], as_json: bool) -> None:
    """Do the work, then print its result for a program or for a person."""
    from tfblm.io.records import to_json

    # Whatever a library prints must stay out of the JSON.
    with contextlib.redirect_stdout(sys.stderr):
        result = work()
    if as_json:
        print(to_json(result))
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A console that lacks a letter must not cost the result.
            sys.stdout.reconfigure(errors="backslashreplace")
        show(result)
    # Left to the interpreter's exit, a full disk would not count as an error.
    sys.stdout.flush()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Floats get three decimals, and text is never read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(name, overflow="fold") for name in header]
    table = Table(*columns, box=box.SIMPLE_HEAD, title=title, title_justify="left")
    for row in rows:
        table.add_row(*(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row))
    Console(markup=False, highlight=False, emoji=False).print(table)
