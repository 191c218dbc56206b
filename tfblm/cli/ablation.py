"""`tfblm gender ablation`."""

from pathlib import Path
from typing import Annotated

import typer

import tfblm
from tfblm.cli.common import Json, Out, Seed, report, single
from tfblm.cli.gender import Controls, Folds, GenderMap, Hidden
from tfblm.cli.gender_tables import show_ablation
from tfblm.gender.settings import ProbeSettings


def ablation(
    corpus: Annotated[list[Path], typer.Argument(help="Text files, Wikipedia dumps or folders.")],
    nouns: Annotated[list[Path], typer.Option(help="Treebanks or tables. Repeatable.")],
    language: Annotated[str, typer.Option(help="For the stemmer and articles, such as sv.")],
    dimensions: Annotated[int, typer.Option(help="The size of fastText's vectors.")] = 100,
    epochs: Annotated[int, typer.Option(help="fastText's passes over the corpus.")] = 5,
    min_count: Annotated[int, typer.Option(help="Rarer words get no vector.")] = 5,
    workers: Annotated[
        int | None, typer.Option(help="Threads; only 1 repeats exactly.", show_default="all cores")
    ] = None,
    articles: Annotated[
        list[str] | None,
        typer.Option(metavar="WORDS", help="Remove these, as in en,ett.", show_default="built in"),
    ] = None,
    gender_map: GenderMap = None,
    folds: Folds = ProbeSettings.folds,
    hidden: Hidden = None,
    controls: Controls = False,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Train fastText on a corpus with and without articles and endings, and probe each."""
    report(
        lambda: tfblm.gender_ablation(
            corpus,
            nouns,
            language,
            dimensions=dimensions,
            epochs=epochs,
            min_count=min_count,
            workers=workers,
            articles=articles or None,
            gender_map=single("--map", gender_map),
            settings=ProbeSettings(folds, hidden, controls=controls, seed=seed),
            out=out,
        ),
        show_ablation,
        as_json,
    )
