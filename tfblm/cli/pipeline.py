"""`tfblm pipeline`."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tfblm
from tfblm.cli.common import Json, pairs, print_table, report, single

if TYPE_CHECKING:
    from tfblm.pipeline.result import PipelineResult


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
        typer.Option(help="The folder. Steps that it has are not rerun.", show_default="runs/NAME"),
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a pipeline, such as a published table, or what is left of it."""
    changes = {key: _value(text) for key, text in single("--set", change).items()}
    report(
        lambda: tfblm.run_pipeline(
            name, pairs("--input", input), changes=changes, seed=seed, scheduler=scheduler, out=out
        ),
        _show,
        as_json,
    )


def _value(text: str) -> Any:
    """As in TOML, but a string needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _show(result: "PipelineResult") -> None:
    print(result.title)
    print_table(
        ["study", "tested on", "measure", "measured", "published"],
        [
            (
                f.study,
                f.on,
                f.measure,
                _text(f.measured, f.std),
                _text(f.published, f.published_std),
            )
            for f in result.figures
        ],
    )
    if result.note:
        print(result.note)
    if result.changes:
        changed = ", ".join(f"{key}={value}" for key, value in result.changes.items())
        print(f"Not as the definition has it: {changed}.")
    for name, flaws in result.flaws.items():
        for flaw in flaws:
            print(f"{name}: {flaw}")
    for study in result.studies:
        print(f"{study.name}: {result.run / study.run}")
        if push := study.push:
            verdict = f"exported to {push.path}" if push.path else "not exported"
            print(f"  accuracy {push.accuracy:.3f}, threshold {push.threshold:g}: {verdict}")
    print(f"{result.steps.ran} steps ran, {result.steps.cached} were cached. Folder: {result.run}")


def _text(value: float | None, std: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.4f}" if std is None else f"{value:.4f} ({std:.4f})"
