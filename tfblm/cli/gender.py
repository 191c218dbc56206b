"""`tfblm gender ...`"""

from pathlib import Path
from typing import Annotated

import typer

import tfblm
from tfblm.cli.common import Json, Out, Precision, Seed, pairs, report, single
from tfblm.cli.gender_tables import show_layers, show_nouns, show_transfer
from tfblm.errors import InputError
from tfblm.gender.settings import ProbeSettings

app = typer.Typer(help="Probe word vectors for grammatical gender.", no_args_is_help=True)

GenderMap = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="OLD=NEW", help="Rename a gender, as in Fem=Com. Repeatable."),
]
NounPaths = Annotated[list[Path], typer.Argument(help="CoNLL-U files, tables or folders.")]
Folds = Annotated[int, typer.Option(help="Cross-validation folds; 1 is the paper's 90:10 split.")]
Hidden = Annotated[int | None, typer.Option(help="Hidden units.", show_default="twice the input")]
Epochs = Annotated[int, typer.Option(help="The most epochs; training stops early by itself.")]
Controls = Annotated[
    bool,
    typer.Option(
        "--controls", help="Add a control task, description length and a spelling-only baseline."
    ),
]


@app.command()
def nouns(
    paths: NounPaths,
    gender_map: GenderMap = None,
    as_json: Json = False,
) -> None:
    """Count one language's nouns by gender, and those left out by reason."""
    renamed = single("--map", gender_map)
    report(lambda: tfblm.read_nouns(paths, renamed).summary(), show_nouns, as_json)


@app.command()
def transfer(
    nouns: Annotated[
        list[str], typer.Option(metavar="LANG=PATH", help="Treebanks or tables. Repeatable.")
    ],
    vectors: Annotated[
        list[str], typer.Option(metavar="LANG=FILE", help="Word vectors. Repeatable.")
    ],
    dictionary: Annotated[
        list[str] | None,
        typer.Option(metavar="LANG:LANG=FILE", help="Word pairs to align by. Repeatable."),
    ] = None,
    gender_map: GenderMap = None,
    folds: Folds = ProbeSettings.folds,
    hidden: Hidden = None,
    epochs: Epochs = ProbeSettings.epochs,
    controls: Controls = False,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Train on each language's word vectors, and test on every language's."""
    links = {}
    for link, file in single("--dictionary", dictionary).items():
        first, colon, second = link.partition(":")
        if not colon:
            raise InputError(f"--dictionary takes two languages, as in sv:da=FILE, not {link!r}")
        links[first, second] = _path(file)
    report(
        lambda: tfblm.gender_transfer(
            {name: list(map(_path, paths)) for name, paths in pairs("--nouns", nouns).items()},
            {name: _path(file) for name, file in single("--vectors", vectors).items()},
            links,
            gender_map=single("--map", gender_map),
            settings=ProbeSettings(folds, hidden, epochs, controls=controls, seed=seed),
            out=out,
        ),
        show_transfer,
        as_json,
    )


@app.command()
def layers(
    paths: NounPaths,
    encoder: Annotated[
        str, typer.Option(help="A transformer, an ELMoForManyLangs folder or a TF Hub model.")
    ] = "bert-base-multilingual-cased",
    input: Annotated[
        str, typer.Option(metavar="sentence|lemma", help="The noun in its sentence, or bare.")
    ] = "sentence",
    occurrences: Annotated[int, typer.Option(help="The most sentences for each lemma.")] = 1,
    max_nouns: Annotated[int | None, typer.Option(help="Sample so many lemmas.")] = None,
    layer: Annotated[
        list[int] | None,
        typer.Option(help="0 is the embeddings, -1 the last. Repeatable.", show_default="all"),
    ] = None,
    precision: Precision = "float32",
    gender_map: GenderMap = None,
    folds: Folds = ProbeSettings.folds,
    hidden: Hidden = None,
    epochs: Epochs = ProbeSettings.epochs,
    controls: Controls = False,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Probe each layer of a contextual encoder."""
    report(
        lambda: tfblm.gender_layers(
            paths,
            encoder,
            input=input,
            occurrences=occurrences,
            max_nouns=max_nouns,
            layers=layer,
            precision=precision,
            gender_map=single("--map", gender_map),
            settings=ProbeSettings(folds, hidden, epochs, controls=controls, seed=seed),
            out=out,
        ),
        show_layers,
        as_json,
    )


def _path(text: str) -> Path:
    """A shell leaves the ~ of sv=~/file alone."""
    return Path(text).expanduser()
