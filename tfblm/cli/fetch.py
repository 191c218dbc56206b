"""`tfblm fetch`."""

from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from tfblm.cli.common import Json, report
from tfblm.results.base import Display


def fetch(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Leave it out to list the names.")
    ] = None,
    to: Annotated[
        Path | None, typer.Option(help="Download into this folder.", show_default="the cache")
    ] = None,
    catalogue: Annotated[
        Path | None,
        typer.Option(envvar="TFBLM_CATALOGUE", help="A TOML file of other sources or mirrors."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Download a treebank, vectors, a model, a corpus or BLM data, and print its path."""
    from tfblm.fetch.catalogue import read_catalogue
    from tfblm.fetch.fetch import fetch_source

    if name is None:
        sources = read_catalogue(catalogue).values()
        report(lambda: {"sources": [source.model_dump() for source in sources]}, _list, as_json)
    else:
        report(lambda: fetch_source(name, to, catalogue), print, as_json)


def _list(listing: dict[str, list[dict[str, str]]]) -> None:
    rows = []
    for family, group in groupby(listing["sources"], lambda source: source["family"]):
        members = list(group)
        before, _, after = family.partition("{key}")
        keys = " ".join(each["name"].removeprefix(before).removesuffix(after) for each in members)
        rows.append(
            [family.replace("{key}", "X"), keys, members[0]["about"], members[0]["licence"]]
        )
    print(Display(["Name", "X", "What", "Licence"], rows).text())
