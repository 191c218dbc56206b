"""`tfblm embed`."""

from pathlib import Path
from typing import Annotated

import typer

import tfblm
from tfblm.cli.common import Json, Overwrite, given, report


def embed(
    text: Annotated[Path, typer.Argument(help="A sentence a line.")],
    out: Annotated[Path, typer.Option(help="The .npy file to write.")],
    encoder: Annotated[
        str | None,
        typer.Option(help="A model's name or folder.", show_default="bert-base-multilingual-cased"),
    ] = None,
    layer: Annotated[
        int | None, typer.Option(help="0 is the embeddings.", show_default="the last")
    ] = None,
    all_layers: Annotated[bool, typer.Option("--all-layers", help="From one pass.")] = False,
    pooling: Annotated[
        str | None,
        typer.Option(
            help="cls, mean, wave1, wave2 or own.",
            show_default="cls; a sentence-transformers model's own",
        ),
    ] = None,
    precision: Annotated[
        str, typer.Option(help="float32, or bfloat16: faster and less exact.")
    ] = "float32",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    options = given(locals())
    report(lambda: tfblm.embed(**options), as_json)
