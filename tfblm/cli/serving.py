"""`tfblm export` and `tfblm predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import tfblm
from tfblm.cli.common import Json, given, report

if TYPE_CHECKING:
    from tfblm.serving import Exported, Predicted

MovedEncoder = Annotated[
    str | None, typer.Option(help="Where the probe's encoder is now, if it has moved.")
]


def export(
    run: Annotated[Path, typer.Argument(help="A finished run's folder.")],
    to: Annotated[
        Path | None,
        typer.Option(
            help="The model's folder, for a new version.", show_default="saved_models/NAME"
        ),
    ] = None,
    weights: Annotated[
        str | None,
        typer.Option(help="A probe in the run's weights/: run-2, sv...", show_default="the first"),
    ] = None,
    text: Annotated[
        bool | None,
        typer.Option(
            "--text/--no-text",
            help="Take raw text too: the encoder or the word vectors go in the graph.",
            show_default="words, but not sentences",
        ),
    ] = None,
    encoder: MovedEncoder = None,
    language: Annotated[
        str | None, typer.Option(help="Apply a transfer probe to another of the run's languages.")
    ] = None,
    vectors: Annotated[
        Path | None, typer.Option(help="Where the run's word vectors are now, if they have moved.")
    ] = None,
    max_words: Annotated[
        int | None, typer.Option(help="Words to keep, besides the nouns.", show_default="200000")
    ] = None,
    as_json: Json = False,
) -> None:
    """Save a trained probe for TensorFlow Serving."""
    options = given(locals())
    report(lambda: tfblm.export(**options), _show_export, as_json)


def predict(
    model: Annotated[
        str, typer.Argument(help="An export's folder, or http://HOST:8501/v1/models/NAME.")
    ],
    data: Annotated[Path, typer.Argument(help="BLM problems, or a word a line.")],
    encoder: MovedEncoder = None,
    as_json: Json = False,
) -> None:
    """Get an exported probe's answers."""
    options = given(locals())
    report(lambda: tfblm.predict(**options), _show_predictions, as_json)


def _show_export(done: "Exported") -> None:
    print(
        f"{done.weights} as {', '.join(done.signatures)}; {done.bytes / 1e6:,.1f} MB: {done.path}"
    )


def _show_predictions(done: "Predicted") -> None:
    """Plain lines, since there may be tens of thousands."""
    from tfblm.serving.genders import Gender

    for found in done.predictions:
        if isinstance(found, Gender):
            answer = f"{found.label}\t{max(found.scores):.3f}" if found.known else "unknown"
            print(f"{found.word or found.line}\t{answer}")
        else:
            tie = f"\t(a tie of {found.tied})" if found.tied > 1 else ""
            print(f"{found.file.name}:{found.line}\tanswer {found.choice + 1}\t{found.text}{tie}")
