"""`tfblm gender ablation`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tfblm.cli.common import Json, Out, Seed, print_table, report
from tfblm.cli.gender import Controls, Folds, GenderMap, Hidden, single
from tfblm.cli.gender_tables import accuracy_text, difference_text, show_controls, show_nouns
from tfblm.gender.settings import ProbeSettings

if TYPE_CHECKING:
    from tfblm.gender.ablation import AblationResult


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
    from tfblm.gender.ablation import gender_ablation

    report(
        lambda: gender_ablation(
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
        _show,
        as_json,
    )


def _show(result: "AblationResult") -> None:
    show_nouns(result)
    print_table(
        ["variant", "accuracy", "loss", "gain on raw"],
        [
            (name, accuracy_text(scores), scores.loss, difference_text(scores.versus_raw))
            for name, scores in result.variants.items()
        ],
        f"Majority class {result.variants['raw'].majority:.3f}, "
        f"best possible from stems {result.stem_ceiling:.3f}",
    )
    show_controls({name: scores.controls for name, scores in result.variants.items()})
    print(f"Saved in {result.run}")
