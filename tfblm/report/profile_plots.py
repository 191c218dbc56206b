"""The plots that show all of a profile's features at once."""

from collections.abc import Mapping
from math import ceil

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from tfblm.report.plots import WIDTH
from tfblm.results.probe import ProbeResult

_ACROSS = 4
_NUMBERED = 14
"""With more layers than this, the cells have no room for their figures."""


def gain_map(holds: Mapping[str, Mapping[str, ProbeResult]]) -> Figure:
    """For each encoder a panel of feature by layer, all on one scale."""
    every = [s.gain.mean for own in holds.values() for one in own.values() for s in one.layers]
    most, heights = max(*map(abs, every), 0.05), [len(own) + 2 for own in holds.values()]
    figure = Figure((WIDTH, 0.25 * sum(heights) + 0.3), layout="constrained")
    axes = figure.subplots(len(holds), squeeze=False, height_ratios=heights)[:, 0]
    for ax, (name, own) in zip(axes, holds.items(), strict=True):
        layers = [score.layer for score in next(iter(own.values())).layers]
        gains = [[score.gain.mean for score in one.layers] for one in own.values()]
        mesh = ax.pcolormesh(gains, cmap="RdBu", vmin=-most, vmax=most, edgecolors="white", lw=1)
        for row, one in enumerate(own.values()):
            ax.add_patch(Rectangle((layers.index(one.best_layer), row), 1, 1, fill=False, lw=1.2))
            for column, score in enumerate(one.layers * (len(layers) <= _NUMBERED)):
                ax.text(
                    *(column + 0.5, row + 0.55, f"{score.gain.mean:+z.2f}"),
                    ha="center",
                    va="center",
                    fontsize=7.5,
                    color="white" if abs(score.gain.mean) > 0.6 * most else "black",
                    weight="bold" if score.gain.interval[0] > 0 else "normal",
                    in_layout=False,
                )
        ax.set_xticks(np.arange(len(layers)) + 0.5, map(str, layers), fontsize=8)
        ax.set_yticks(np.arange(len(own)) + 0.5, list(own), fontsize=8)
        ax.set(title=name, ylim=(len(own) + 0.05, -0.05), xlim=(-0.03, len(layers) + 0.03))
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
    axes[-1].set_xlabel("layer")
    figure.colorbar(mesh, ax=axes, label="gain over spelling", aspect=35, pad=0.015)
    return figure


def confusions(panels: Mapping[str, Mapping[str, Mapping[str, float]]]) -> Figure:
    """A small matrix for each title. Each goes from a value to what it is taken for, in shares."""
    across = min(_ACROSS, len(panels))
    down, side = ceil(len(panels) / across), WIDTH / _ACROSS
    figure = Figure((side * across, side * down), layout="constrained")
    for number, (title, shares) in enumerate(panels.items(), 1):
        ax, names = figure.add_subplot(down, across, number), [name[:12] for name in shares]
        cells, size = np.array([list(row.values()) for row in shares.values()]), len(names)
        ax.pcolormesh(cells, cmap="Blues", vmin=0, vmax=1, edgecolors="white", lw=1)
        for (row, column), share in np.ndenumerate(cells):
            if share >= 0.005:
                look = {"color": "white" if share > 0.55 else "black", "fontsize": 8 - size // 3}
                place = column + 0.5, row + 0.5
                ax.text(
                    *place, f"{100 * share:.0f}", look, ha="center", va="center", in_layout=False
                )
        ax.set_xticks(np.arange(size) + 0.5, names, fontsize=7, rotation=90 * (size > 4))
        ax.set_yticks(np.arange(size) + 0.5, names, fontsize=7)
        ax.set_title(title[:28], fontsize=9)
        ax.invert_yaxis()
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
    return figure
