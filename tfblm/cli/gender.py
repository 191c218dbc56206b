"""`tfblm gender ...`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tfblm.cli.common import Json, print_table, report
from tfblm.errors import InputError

if TYPE_CHECKING:
    from tfblm.gender.nouns import NounCounts

app = typer.Typer(help="Probe word vectors for grammatical gender.", no_args_is_help=True)

GenderMap = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="OLD=NEW", help="Rename a gender, as in Fem=Com. Repeatable."),
]


@app.command()
def nouns(
    paths: Annotated[list[Path], typer.Argument(help="CoNLL-U files, tables or folders.")],
    gender_map: GenderMap = None,
    as_json: Json = False,
) -> None:
    """Count one language's nouns by gender, and those left out by reason."""
    from tfblm.gender.nouns import read_nouns

    report(lambda: read_nouns(paths, single("--map", gender_map)).summary(), _show_nouns, as_json)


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


def _show_nouns(counts: "NounCounts") -> None:
    rows = [(name, count, count / counts.nouns) for name, count in counts.classes.items()]
    print_table(["gender", "nouns", "share"], rows, f"{counts.nouns} nouns")
    if counts.dropped:
        print_table(["left out", "lemmas"], counts.dropped.items())
