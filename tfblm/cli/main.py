"""The `tfblm` command."""

import sys
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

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


class _Commands(TyperGroup):
    """Ends each fault with its cause, then the notes on what was kept, and an exit code."""

    def invoke(self, ctx: Any) -> None:
        try:
            super().invoke(ctx)
        except InputError as error:
            _end(2, f"error: {error}", error)
        except BrokenPipeError:
            raise  # As after `| head`, which Typer ends quietly.
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else error
            _end(1, f"error: {cause}", error)
        except MemoryError as error:
            _end(1, f"error: out of memory. {error}".strip(), error)
        except KeyboardInterrupt as error:
            _end(130, "\ninterrupted", error)


def _end(code: int, cause: str, error: BaseException) -> NoReturn:
    print(cause, *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
    sys.exit(code)


app = typer.Typer(
    cls=_Commands,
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
    app()
