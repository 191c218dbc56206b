"""`tfblm sweep` and `curve`."""

from typing import TYPE_CHECKING, Annotated

import typer

import tfblm
from tfblm.cli.blm import (
    Data,
    Epochs,
    GridName,
    Latent,
    Pooling,
    ProbeName,
    Runs,
    SplitName,
    Tests,
    TrainSize,
)
from tfblm.cli.common import Encoder, Json, Layer, Out, Precision, Seed, given, print_table, report

if TYPE_CHECKING:
    from tfblm.sweeps.curve import Curve
    from tfblm.sweeps.sweep import Sweep
    from tfblm.sweeps.validated import Validated


def sweep(
    data: Data = None,
    probe: ProbeName = "dual-vae",
    encoders: Annotated[
        list[str] | None,
        typer.Option("--encoder", help="Repeatable.", show_default="bert-base-multilingual-cased"),
    ] = None,
    layers: Annotated[
        list[int] | None, typer.Option("--layer", help="Repeatable.", show_default="all")
    ] = None,
    poolings: Annotated[
        list[str] | None, typer.Option("--pooling", help="Repeatable.", show_default="cls and mean")
    ] = None,
    grid: GridName = None,
    latent: Latent = 5,
    split: SplitName = "unseen",
    runs: Runs = 5,
    epochs: Epochs = None,
    train_size: TrainSize = None,
    test: Tests = None,
    precision: Precision = "float32",
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Train a probe on each encoder, layer and pooling, and plot the scores."""
    options = given(locals())
    report(lambda: tfblm.sweep(**options), _show_sweep, as_json)


def curve(
    data: Data = None,
    probe: ProbeName = "dual-vae",
    sizes: Annotated[
        list[int] | None,
        typer.Option(
            "--size",
            help="Training and validation problems. Repeatable.",
            show_default="50, 100, 200, 500 and so on, then all",
        ),
    ] = None,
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
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Train a probe on more and more problems, and plot its learning curve."""
    options = given(locals())
    report(lambda: tfblm.curve(**options), _show_curve, as_json)


def _show_sweep(result: "Sweep") -> None:
    best = result.best
    print_table(
        ["encoder", "pooling", "layer", *_header(best)],
        [(c.encoder, c.pooling, c.layer, *_cells(c)) for c in result.cells],
    )
    print(f"Best on validation: {best.encoder}, layer {best.layer}, {best.pooling}.")
    print("Picking the best cell by its test score is selection, and overstates that score.")
    print("With each run's cell picked on its own validation part:")
    for name, accuracy in result.selected.items():
        print(f"  {name}: {accuracy:.3f}")
    print(f"Plot: {result.plot}")


def _show_curve(result: "Curve") -> None:
    rows = [(point.train_size, *_cells(point)) for point in result.points]
    print_table(["problems", *_header(result.points[0])], rows)
    print(f"Plot: {result.plot}")


def _header(point: "Validated") -> list[str]:
    return ["validation", *(score.name for score in point.scores)]


def _cells(point: "Validated") -> list[object]:
    return [point.validation, *(f"{s.accuracy:.3f} ± {s.std:.3f}" for s in point.scores)]
