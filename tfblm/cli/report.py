"""`tfblm report`."""

from pathlib import Path
from typing import Annotated

import typer

import tfblm
from tfblm.cli import common


def report(
    run: Annotated[
        Path, typer.Argument(help="The folder of a run, sweep, curve, search or pipeline.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="The report's folder.", show_default="RUN/report")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier report's files that differ.")
    ] = False,
    as_json: common.Json = False,
) -> None:
    common.report(lambda: tfblm.write_report(run, out=out, overwrite=overwrite), as_json)
