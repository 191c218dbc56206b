"""Draw the README's figure from finished runs: `python docs/figure.py RUN...`.

A run with a `--test` set counts as one on mixed families. docs/results.md lists the runs.
"""

import io
import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean

from matplotlib.figure import Figure
from PIL import Image

from tfblm.report import plots

TESTS = {
    "random": "Published random split\n99% of test sentences seen",
    "unseen": "Unseen families\nof words",
    "mixed": "Each sentence from\nanother unseen family",
}
SYSTEMS = {
    "dual-vae": ("Dual VAE (published), last layer", plots.COLOURS[1]),
    "rule": ("rule (ours), middle layers", plots.COLOURS[0]),
    "answer-only": ("answers alone, no model", plots.GREY),
}


def read_scores(folders: list[str]) -> tuple[dict[tuple[str, str], list[float]], float]:
    """Each run's accuracy by test and system, and chance."""
    found = defaultdict(list)
    for folder in folders:
        result = json.loads(Path(folder, "run.json").read_text("utf-8"))["result"]
        *others, score = result["scores"]
        test = "mixed" if others else result["split"]
        found[test, result["probe"]] += score["runs"]
        if result["probe"] == "rule":
            found[test, "answer-only"].append(score["answer_only"])
    return found, score["chance"]


def draw(scores: dict[tuple[str, str], list[float]], chance: float) -> Figure:
    figure = Figure((7.2, 2.7), layout="constrained")
    ax = figure.subplots()
    for place, (system, (label, colour)) in enumerate(SYSTEMS.items()):
        x = [column + 0.26 * (place - 1) for column in range(len(TESTS))]
        means = [mean(scores[test, system]) for test in TESTS]
        bars = ax.bar(x, means, 0.24, color=colour, label=label)
        ax.bar_label(bars, fmt="%.3f", padding=2)
    ax.axhline(chance, color="black", ls="--", lw=0.9)
    ax.annotate(" chance", (1, chance), xycoords=("axes fraction", "data"), va="center")
    ax.set_xticks(range(len(TESTS)), TESTS.values())
    ax.tick_params(axis="x", length=0)
    ax.set(ylabel="accuracy", ylim=(0, 1.1), title="French agreement (BLM-AgrF type I) in mBERT")
    figure.legend(loc="outside lower center", ncols=len(SYSTEMS), fontsize=9)
    return figure


if __name__ == "__main__":
    with plots.style():
        png = plots.render(draw(*read_scores(sys.argv[1:])), "png")
    image = Image.open(io.BytesIO(png)).convert("RGB").quantize(64)
    image.save(Path(__file__).with_suffix(".png"), optimize=True)
