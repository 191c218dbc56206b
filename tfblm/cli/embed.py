"""`tfblm embed`."""

from pathlib import Path
from typing import Annotated

import typer

import tfblm
from tfblm.cli.common import Encoder, Json, Layer, Overwrite, Precision, given, report


def embed(
    text: Annotated[Path, typer.Argument(help="A sentence a line.")],
    out: Annotated[Path, typer.Option(help="The .npy file to write.")],
    encoder: Encoder = None,
    layer: Layer = None,
    all_layers: Annotated[bool, typer.Option("--all-layers", help="From one pass.")] = False,
    pooling: Annotated[str, typer.Option(help="cls, mean, wave1 or wave2.")] = "cls",
    precision: Precision = "float32",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Encode a text file's sentences."""
    options = given(locals())
    report(lambda: tfblm.embed(**options), print, as_json)
