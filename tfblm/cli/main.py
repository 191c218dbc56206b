"""The `tfblm` command."""

import sys

import typer

from tfblm.cli import (
    ablation,
    blm,
    embed,
    fetch,
    gender,
    generate,
    pipeline,
    report,
    sentences,
    serving,
    sweep,
    tune,
)
from tfblm.errors import InputError

app = typer.Typer(
    help="Find out what grammar an embedding really holds.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(blm.run)
app.command()(blm.inspect)
app.command()(blm.compare)
app.command()(sweep.sweep)
app.command()(sweep.curve)
app.command()(report.report)
app.command()(embed.embed)
app.command()(sentences.sentences)
app.command()(generate.generate)
app.command()(fetch.fetch)
app.command()(serving.export)
app.command()(serving.predict)
app.command()(tune.tune)
app.command()(pipeline.pipeline)
gender.app.command()(ablation.ablation)
gender.app.command("tune")(tune.gender_tune)
app.add_typer(gender.app, name="gender")


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
