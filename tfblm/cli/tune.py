"""`tfblm tune` and `tfblm gender tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tfblm
from tfblm.cli.blm import Pooling, ProbeName, SplitName, Tests
from tfblm.cli.common import Encoder, Json, Precision, Seed, given, print_table, report, single
from tfblm.cli.gender import Epochs, GenderMap
from tfblm.cli.gender_tables import accuracy_text
from tfblm.gender.settings import ProbeSettings

if TYPE_CHECKING:
    from tfblm.tuning.blm import BlmSearch
    from tfblm.tuning.gender import GenderSearch
    from tfblm.tuning.search import Search

Tuner = Annotated[
    str | None,
    typer.Option(
        help="grid, random, bayesian or hyperband.", show_default="grid; random with --trials"
    ),
]
Trials = Annotated[
    int | None, typer.Option(help="At most so many combinations.", show_default="all")
]
Folder = Annotated[
    Path | None,
    typer.Option(help="The search's folder; name it again to resume.", show_default="under runs/"),
]


def _values(standard: str, default: str) -> Any:
    about = f"`all` is {standard}. Repeatable."
    return typer.Option(metavar="A,B,...|all", help=about, show_default=default)


def _joined(options: dict[str, Any], *searched: str) -> dict[str, Any]:
    """`--latent 5 --latent 10` is `--latent 5,10`."""
    return options | {name: ",".join(options[name]) for name in searched if name in options}


def tune(
    data: Annotated[Path, typer.Argument(help="A file or a folder of problems.")],
    probe: ProbeName = "dual-vae",
    tuner: Tuner = None,
    trials: Trials = None,
    latent: Annotated[list[str] | None, _values("5,10,15,20,25", "all")] = None,
    grid: Annotated[list[str] | None, _values("every grid that fits", "all")] = None,
    beta: Annotated[list[str] | None, _values("0.1,0.3,1,3,10", "1")] = None,
    kernel: Annotated[list[str] | None, _values("3,7,11,15", "15")] = None,
    learning_rate: Annotated[
        list[str] | None, _values("a tenth to ten times", "the probe's")
    ] = None,
    layer: Annotated[list[str] | None, _values("every layer", "as in `run`")] = None,
    epochs: Annotated[int | None, typer.Option(show_default="as in `run`")] = None,
    runs: Annotated[int, typer.Option(help="Validation splits to average a trial over.")] = 1,
    split: SplitName = "unseen",
    train_size: Annotated[int | None, typer.Option(help="As in `run`.")] = None,
    test: Tests = None,
    encoder: Encoder = None,
    pooling: Pooling = None,
    precision: Precision = "float32",
    loss: Annotated[str, typer.Option(help="authors or printed.")] = "authors",
    seed: Seed = 0,
    out: Folder = None,
    as_json: Json = False,
) -> None:
    """Search a BLM probe's settings on validation data, and test the winner once."""
    options = _joined(given(locals()), "latent", "grid", "beta", "kernel", "learning_rate", "layer")
    report(lambda: tfblm.tune(**options), _show_blm, as_json)


def gender_tune(
    nouns: Annotated[list[Path], typer.Option(help="Treebanks or tables. Repeatable.")],
    vectors: Annotated[Path, typer.Option(help="Word vectors.")],
    tuner: Tuner = None,
    trials: Trials = None,
    hidden: Annotated[list[str] | None, _values("an eighth to four times the input", "all")] = None,
    learning_rate: Annotated[list[str] | None, _values("0.0003 to 0.03", "0.003")] = None,
    folds: Annotated[int, typer.Option(help="Validation folds to average a trial over.")] = 5,
    epochs: Epochs = ProbeSettings.epochs,
    gender_map: GenderMap = None,
    seed: Seed = 0,
    out: Folder = None,
    as_json: Json = False,
) -> None:
    """Search the classifier's hidden size on validation data, and test the winner once."""
    options = _joined(given(locals()), "hidden", "learning_rate")
    options["gender_map"] = single("--map", gender_map)
    report(lambda: tfblm.gender_tune(**options), _show_gender, as_json)


def _show_blm(result: "BlmSearch") -> None:
    _show_trials(result)
    for score in result.scores:
        low, high = score.interval
        print(f"Accuracy on {score.name}: {score.accuracy:.3f} ({low:.3f} to {high:.3f})")


def _show_gender(result: "GenderSearch") -> None:
    _show_trials(result)
    if result.test:
        print(f"Accuracy on {result.test.nouns} held-out nouns: {accuracy_text(result.test)}")


def _show_trials(result: "Search") -> None:
    if result.history:
        print_table(
            [*result.history[0].values, "epochs", result.objective.replace("_", " ")],
            [(*map(str, t.values.values()), t.epochs, t.error or t.score) for t in result.history],
        )
    if result.best:
        chosen = ", ".join(f"{k} {v}" for k, v in result.best.items() if v is not None)
        print(f"Best: {chosen}. Its run folder: {result.winner}")
