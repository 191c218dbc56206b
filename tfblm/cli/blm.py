"""`tfblm run`, `inspect` and `compare`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import tfblm
from tfblm.blm.doubts import doubts
from tfblm.cli.common import Encoder, Json, Layer, Out, Precision, Seed, given, print_table, report
from tfblm.probes.registry import PROBES

if TYPE_CHECKING:
    from tfblm.blm.audit import Audit
    from tfblm.blm.predictions import Comparison
    from tfblm.blm.scores import Rival
    from tfblm.blm.study import Result

Data = Annotated[
    Path | None,
    typer.Argument(help="A file or a folder of problems.", show_default="the built-in French set"),
]
ProbeName = Annotated[str, typer.Option(help=", ".join(PROBES))]
SplitName = Annotated[
    str, typer.Option(help="unseen holds out lexical families; random is the paper's.")
]
Runs = Annotated[int, typer.Option(help="How many times to split and train.")]
Epochs = Annotated[int | None, typer.Option(show_default="120; 40 for the built-in set")]
Tests = Annotated[list[Path] | None, typer.Option(help="Another set to score. Repeatable.")]
TrainSize = Annotated[
    int | None, typer.Option(help="At most so many training and validation problems.")
]
GridName = Annotated[str | None, typer.Option(show_default="48x16, or the nearest that fits")]
Latent = Annotated[int, typer.Option(help="The size of a VAE's latent.")]
Pooling = Annotated[
    str | None,
    typer.Option(help="cls, mean, wave1 or wave2.", show_default="cls; rule picks its own"),
]


def run(
    data: Data = None,
    probe: ProbeName = "dual-vae",
    grid: GridName = None,
    latent: Latent = 5,
    split: SplitName = "unseen",
    runs: Runs = 5,
    epochs: Epochs = None,
    train_size: TrainSize = None,
    test: Tests = None,
    encoder: Encoder = None,
    layer: Layer = None,
    pooling: Pooling = None,
    precision: Precision = "float32",
    loss: Annotated[
        str, typer.Option(help="authors, as in the paper's code, or printed, as in its text.")
    ] = "authors",
    kernel: Annotated[
        int | None, typer.Option(help="A grid kernel's rows and columns.", show_default="15")
    ] = None,
    beta: Annotated[float, typer.Option(help="The weight of the KL term.")] = 1.0,
    learning_rate: Annotated[
        float | None, typer.Option(show_default="0.001; 0.005 for rule")
    ] = None,
    controls: Annotated[
        bool, typer.Option("--controls", help="Also run five controls on the same splits.")
    ] = False,
    control: Annotated[
        list[str] | None, typer.Option(help="Only this one, such as context-withheld. Repeatable.")
    ] = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Train a probe on Blackbird Language Matrices, and score it."""
    options = given(locals())
    options["controls"] = tuple(options.pop("control", ())) or controls
    report(lambda: tfblm.run(**options), show_run, as_json)


def inspect(data: Annotated[Path, typer.Argument()], as_json: Json = False) -> None:
    """Look for leaks and shortcuts in a set of problems. Needs no model."""
    report(lambda: tfblm.inspect(data), _show_audit, as_json)


def compare(first: Path, second: Path, seed: Seed = 0, as_json: Json = False) -> None:
    """Give the difference between two run folders, with a paired interval."""
    report(lambda: tfblm.compare(first, second, seed), _show_comparison, as_json)


def show_run(result: "Result") -> None:
    print(
        f"{result.probe}: {result.parameters:,} parameters, {result.train_size:,} problems, "
        f"{result.seconds_per_epoch:.2f} s an epoch. Held out: {result.held_out}."
    )
    if result.merged_candidates:
        print(f"{result.merged_candidates:,} repeated candidates were merged.")
    print_table(
        ["test set", "problems", "accuracy", "std", "overlap", "chance", "answer-only"],
        [
            (s.name, s.problems, s.accuracy, s.std, s.overlap, s.chance, s.answer_only)
            for s in result.scores
        ],
    )
    for score in result.scores:
        print_table(["error", "share"], score.errors.items(), title=score.name)
        if len(score.controls) > 1:
            print_table(
                ["control", "accuracy", "lead", "95% interval", ""],
                [(name, *_cells(rival)) for name, rival in score.controls.items()],
            )
        for doubt in doubts(score.name, asdict(score)):
            print(doubt)
    print(f"Run folder: {result.run}")


def _cells(rival: "Rival") -> tuple[object, ...]:
    low, high = rival.interval
    verdict = "beaten" if rival.beaten else "not beaten"
    return rival.accuracy, f"{rival.lead:+.3f}", f"{low:+.3f} to {high:+.3f}", verdict


def _show_audit(audit: "Audit") -> None:
    figures = {k: v for k, v in vars(audit).items() if k != "verdicts" and v is not None}
    figures["answer_positions"] = " ".join(f"{share:.2f}" for share in audit.answer_positions)
    print_table(["", ""], [(name.replace("_", " "), value) for name, value in figures.items()])
    for verdict in audit.verdicts.values():
        print("ok  " if verdict.sound else "FLAW", verdict.text)


def _show_comparison(comparison: "Comparison") -> None:
    print_table(
        ["test set", "problems", "first", "second", "first's lead", "95% interval", "second is"],
        [(d.name, d.problems, d.accuracy, *_cells(d.second)) for d in comparison.differences],
    )
