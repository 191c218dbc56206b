"""The report of `tfblm intervene`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from tfblm.evaluation.runs import RunRecord
from tfblm.report import plots
from tfblm.report.plots import Line
from tfblm.report.sections import Section, Table
from tfblm.results.intervene import InterveneResult


def intervene_sections(record: RunRecord, run: Path) -> Iterator[Section]:
    result: InterveneResult = record.result
    yield map_section(result)
    yield Section(
        "Accuracy by layer",
        "Each value of the feature counts the same. The band is a 95% interval.",
        _curves(result),
    )
    yield Section(
        "Pairs",
        " ".join(result.sample()),
        table=Table(["left out because", "pairs"], list(result.left_out.items())),
        folded=True,
    )


def map_section(result: InterveneResult, title: str = "Effect by layer and place") -> Section:
    """The verdict, the map with both controls, and every effect as a table."""
    rows = list(result.rows())
    return Section(
        title,
        f"{result.conclusion()} The map shows the change in accuracy on {result.pairs:,} pairs. "
        "Bold effects are clear of the controls. Low and high bound a 95% interval, which is "
        "paired for a difference.",
        effect_map(result),
        Table([name.replace("_", " ") for name in rows[0]], [list(row.values()) for row in rows]),
    )


def effect_map(result: InterveneResult) -> Figure:
    """Layers across and places down: the effect, and below it each control's."""
    panels = {
        f"{result.method} {result.agreement}": [one.effect.mean for one in result.effects],
        "control: as far along random directions": [
            one.random - result.accuracy for one in result.effects
        ],
    }
    if others := [one.other_feature.mean for one in result.effects if one.other_feature]:
        panels[f"control: the same change, on {result.other_agreement}"] = others
    layers = list(dict.fromkeys(one.layer for one in result.effects))
    places = list(dict.fromkeys(one.place for one in result.effects))
    size = max(4.5, 0.8 + 0.5 * len(layers)), 0.4 + len(panels) * (0.35 + 0.3 * len(places))
    figure = Figure(size, layout="constrained")
    axes = figure.subplots(len(panels), sharex=True)
    for ax, (title, values) in zip(axes, panels.items(), strict=True):
        grid = np.reshape(values, (len(layers), len(places))).T
        ax.pcolormesh(grid, cmap="RdBu", vmin=-1, vmax=1, edgecolors="white", lw=1.5)
        for one, value in zip(result.effects, values, strict=True):
            ax.text(
                *(layers.index(one.layer) + 0.5, places.index(one.place) + 0.5, f"{value:+z.2f}"),
                ha="center",
                va="center",
                fontsize=8,
                color="white" if abs(value) > 0.55 else "black",
                weight="bold" if ax is axes[0] and one.specific else "normal",
            )
        ax.set_yticks(np.arange(len(places)) + 0.5, places)
        ax.set_title(title, fontsize=9)
        ax.invert_yaxis()
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
    axes[-1].set_xticks(np.arange(len(layers)) + 0.5, map(str, layers))
    axes[-1].set_xlabel("layer")
    return figure


def _curves(result: InterveneResult) -> Figure:
    panels = {}
    for place in dict.fromkeys(one.place for one in result.effects):
        own = [one for one in result.effects if one.place == place]
        x, band = [one.layer for one in own], [one.interval for one in own]
        panels[f"At the {place}"] = [
            Line(result.method, x, [one.accuracy for one in own], plots.colour(0), band),
            Line("random directions", x, [one.random for one in own], plots.colour(1)),
            Line("untouched", x, [result.accuracy] * len(x), plots.GREY, dashed=True),
        ]
    return plots.lines(panels, "layer", "accuracy")
