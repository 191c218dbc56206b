"""The kinds of plot that reports are made of."""

import io
import textwrap
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

WIDTH = 8.0
"""Inches."""

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
MARKERS = "o^"
GREY = "#999999"
_PALE = "#cccccc"

_STYLE: Any = {
    # A user's label may have dollar signs in it.
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 8,
    # Publishers refuse the Type 3 fonts that are the default.
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class Line:
    """`band` has each point's low and high end. A `dashed` line is one to compare with."""

    label: str
    x: Sequence[float]
    y: Sequence[float]
    colour: str
    band: Sequence[Sequence[float]] = ()
    dashed: bool = False


@contextmanager
def style() -> Iterator[None]:
    """Figures are both built and rendered within this, whatever the user's own settings."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def render(figure: Figure, form: str) -> bytes:
    """A "png" or a "pdf". The same figure always gives the same bytes."""
    buffer = io.BytesIO()
    undated = {"CreationDate": None} if form == "pdf" else None
    figure.savefig(buffer, format=form, dpi=170, metadata=undated, bbox_inches="tight")
    # Laying it out takes half the time, and is needed once.
    figure.set_layout_engine("none")
    return buffer.getvalue()


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def lines(
    panels: Mapping[str, Sequence[Line]],
    x_label: str,
    y_label: str,
    log: bool = False,
    across: int = 2,
) -> Figure:
    """A panel for each title, all on one scale, with one legend. x takes whole values."""
    is_small = min(across, len(panels)) > 2
    figure, axes = _panels(len(panels), 1.8 if is_small else 3.2, across, sharey=True)
    handles = {}
    for ax, (title, drawn) in zip(axes, panels.items(), strict=True):
        for line in drawn:
            look: Any = (
                {"ls": "--", "lw": 1.1}
                if line.dashed
                else {"marker": "o", "ms": 2 if is_small else 3.5}
            )
            if len(line.x) == 1:
                look["marker"] = "_" if line.dashed else "o"
            (handles[line.label],) = ax.plot(line.x, line.y, color=line.colour, **look)
            if line.band:
                ax.fill_between(
                    line.x, *np.transpose(line.band), color=line.colour, alpha=0.13, lw=0
                )
        ticks = sorted({x for line in drawn for x in line.x})
        if log:
            ax.set_xscale("log")
            # The last size is all that there is, and may lie right next to the one before it.
            ticks = [x for x in ticks if x in (ticks[0], ticks[-1]) or x < ticks[-1] / 1.5]
        ticks = ticks[:: ceil(len(ticks) / (5 if is_small else 14))]
        ax.set_xticks(ticks, [f"{x:,}" for x in ticks])
        ax.minorticks_off()
        ax.set(title=_short(title, 48), xlabel=x_label)
        ax.grid(axis="y")
    for ax in axes[::across]:
        ax.set_ylabel(y_label)
    labels = [_short(label, 56) for label in handles]
    columns = 4 if max(map(len, labels)) < 24 else 2
    figure.legend(handles.values(), labels, loc="outside lower center", ncols=columns)
    return figure


def heat_map(
    cells: Mapping[str, Mapping[str, float]], down: str, across: str, floor: float | None = 0
) -> Figure:
    """`cells` goes from row to column, and may have gaps. Colour runs from `floor` to 1.

    With no `floor`, it spans the values.
    """
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    values = np.array([[row.get(column, np.nan) for column in columns] for row in cells.values()])
    names = [_short(name, 36) for name in cells]
    heads = [textwrap.wrap(_short(name, 36), 14, break_long_words=False) for name in columns]
    cell = max([0.8, *(0.07 * len(line) for head in heads for line in head)])
    width = 0.7 + 0.07 * max(map(len, names)) + cell * len(columns)
    figure = Figure((width, 0.75 + 0.32 * len(cells)), layout="constrained")
    ax = figure.subplots()
    scale: Any = {} if floor is None else {"vmin": floor, "vmax": 1}
    mesh: Any = ax.pcolormesh(values, cmap="Blues", edgecolors="white", lw=1.5, **scale)
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            ink = "white" if mesh.norm(value) > 0.55 else "black"
            ax.text(column + 0.5, row + 0.5, f"{value:.3f}", ha="center", va="center", color=ink)
    ax.set_xticks(np.arange(len(columns)) + 0.5, map("\n".join, heads), fontsize=8)
    ax.set_yticks(np.arange(len(names)) + 0.5, names, fontsize=8)
    ax.set(xlabel=across, ylabel=down)
    ax.invert_yaxis()
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return figure


def bars(
    panels: Mapping[str, Mapping[str, float]], label: str, ours: Collection[str] | None = None
) -> Figure:
    """A panel of labelled bars for each title, on one scale. Any that are not `ours` are grey."""
    figure, axes = _panels(len(panels), 0.85 + 0.26 * max(map(len, panels.values())), sharex=True)
    most = max((value for panel in panels.values() for value in panel.values()), default=0)
    for ax, (title, panel) in zip(axes, panels.items(), strict=True):
        colours = [COLOURS[0] if name in (ours or panel) else GREY for name in panel]
        drawn = ax.barh(range(len(panel)), list(panel.values()), 0.68, color=colours)
        ax.bar_label(drawn, [f"{value:.3f}" for value in panel.values()], padding=3, fontsize=8)
        ax.set_yticks(range(len(panel)), [_short(name, 32) for name in panel])
        ax.set(title=_short(title, 36), xlabel=label, xlim=(0, 1.16 * most or 1))
        ax.invert_yaxis()
        ax.tick_params(axis="y", length=0)
        ax.grid(axis="x")
    return figure


def scatter(
    xy: np.ndarray, labels: Mapping[str, Sequence[str]], axis: Sequence[str], dull: Collection[str]
) -> Figure:
    """The same points, (points, 2), in a panel for each way to label them.

    The commonest labels get a look of their own. The others, and those that are `dull`, are grey.
    """
    figure, axes = _panels(len(labels), 2.7, sharex=True, sharey=True)
    legend_rows = []
    for ax, (title, texts) in zip(axes, labels.items(), strict=True):
        counts = Counter(text for text in texts if text not in dull)
        named = sorted(text for text, _ in counts.most_common(len(MARKERS) * len(COLOURS)))
        looks = {text: (colour(i), MARKERS[i // len(COLOURS)]) for i, text in enumerate(named)}
        rest = set(texts) - set(named)
        colours, markers = np.array([looks.get(text, (_PALE, ".")) for text in texts]).T
        # A marker at a time but not a colour at a time, so that no colour hides the others.
        for marker in f".{MARKERS}":
            rows, size = markers == marker, 30 if marker == "." else 9
            ax.scatter(*xy[rows].T, size, colours[rows], marker=marker, lw=0, rasterized=True)
        if rest:
            looks[rest.pop() if len(rest) == 1 else "others"] = _PALE, "o"
        handles = [Line2D([], [], ls="", c=c, marker=m, ms=3.5) for c, m in looks.values()]
        names = [_short(text, 60) for text in looks]
        columns = max(1, min(4, 60 // (max(map(len, names)) + 5)))
        legend_rows.append(ceil(len(names) / columns))
        place: Any = {"loc": "upper left", "bbox_to_anchor": (0, -0.08), "columnspacing": 0.8}
        ax.legend(handles, names, ncols=columns, fontsize=7, handletextpad=0, **place)
        ax.set(title=title, xlabel=axis[0], ylabel=axis[1], xticks=[], yticks=[])
    tallest = [max(legend_rows[i : i + 2]) for i in range(0, len(legend_rows), 2)]
    figure.set_figheight(figure.get_figheight() + 0.15 * sum(tallest))
    return figure


def _panels(count: int, height: float, across: int = 2, **shared: Any) -> tuple[Figure, list[Any]]:
    across = min(across, count)
    down = ceil(count / across)
    figure = Figure((WIDTH if across > 1 else 0.7 * WIDTH, height * down), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    for ax in axes[:count]:
        # A shared scale is labelled in the lowest row alone, which may have lost this column.
        ax.tick_params(labelbottom=True)
    return figure, axes[:count]


def _short(text: str, most: int) -> str:
    """Paths and labels differ most at their two ends."""
    return text if len(text) <= most else f"{text[: most // 3]}…{text[most // 3 + 1 - most :]}"
