"""`tfblm pipeline`."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

import tfblm
from tfblm.cli.common import Json, pairs, report, single


def pipeline(
    name: Annotated[
        str, typer.Argument(help="A definition's file, or a ready one such as quickstart.")
    ],
    input: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PATH", help="Data that the definition asks for. Repeatable."),
    ] = None,
    change: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Replace a setting. Repeatable."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="Every study's seed.", show_default="the definition's")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="The folder. What it has is not done again.", show_default="runs/NAME"),
    ] = None,
    as_json: Json = False,
) -> None:
    changes = {key: _value(text) for key, text in single("--set", change).items()}
    report(
        lambda: tfblm.run_pipeline(
            name, pairs("--input", input), changes=changes, seed=seed, scheduler=scheduler, out=out
        ),
        as_json,
    )


def _value(text: str) -> Any:
    """As in TOML, but a string needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
