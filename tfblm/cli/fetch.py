"""`tfblm fetch`."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from tfblm.cli.common import Json, report
from tfblm.results.base import Block, Display, Result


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
    from tfblm.fetch.catalogue import read_catalogue
    from tfblm.fetch.fetch import fetch_source

    if name is None:
        entries = read_catalogue(catalogue).values()
        report(lambda: _Listing([entry.model_dump() for entry in entries]), as_json)
    else:
        report(lambda: fetch_source(name, to, catalogue), as_json)


@dataclass(frozen=True)
class _Listing(Result):
    sources: list[dict[str, str]]

    def blocks(self) -> Iterator[Block]:
        rows = []
        for family, group in groupby(self.sources, lambda source: source["family"]):
            members = list(group)
            before, _, after = family.partition("{key}")
            keys = " ".join(
                each["name"].removeprefix(before).removesuffix(after) for each in members
            )
            rows.append(
                [family.replace("{key}", "X"), keys, members[0]["about"], members[0]["licence"]]
            )
        yield Display(["Name", "X", "What", "Licence"], rows)
