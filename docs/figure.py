"""Measure and draw the README's figure: `python docs/figure.py TYPE_I FOLDER`.

TYPE_I is BLM-AgrF type I. The runs go into FOLDER, so a stopped call goes on where it was. The
table that it prints is the one in docs/results.md.
"""

import io
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, stdev

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

import tfblm
from tfblm.blm.families import find_families
from tfblm.blm.readers import read_problems
from tfblm.report import plots
from tfblm.results.blm import Score

TESTS = {
    "random": "Published random split\n99% of test sentences seen",
    "unseen": "Unseen families\nof words",
    "mixed": "Each sentence from\nanother unseen family",
}
SYSTEMS = {
    "dual-vae": ("Dual VAE (published), last layer", plots.COLOURS[1]),
    "analogy": ("untrained analogy, last layer", plots.COLOURS[2]),
    "rule": ("rule (ours), middle layers", plots.COLOURS[0]),
    "model-free": ("best rule with no model", plots.GREY),
}
HELD_OUT, MIXED, SEEDS = 6, 1000, 3


def mixed_sets(data: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """All but a few families as they are, and problems whose sentences each come from any of those.

    Every family lists its problems in one order, so a mixed one keeps its clause type and pattern.
    """
    problems, rng = read_problems(data), np.random.default_rng(seed)
    families = find_families(problems).index
    members = np.array([np.flatnonzero(families == family) for family in range(families.max() + 1)])
    # A kind of error takes the place of a column, since each problem has its own order.
    offered = np.take_along_axis(problems.candidates, problems.kinds.argsort(axis=1), axis=1)
    texts = np.array(problems.sentences, object)[np.hstack([problems.context, offered])]
    kinds, length = np.sort(problems.kinds, axis=1), problems.context.shape[1]
    tested, trained = np.split(rng.permutation(members), [HELD_OUT])
    places = rng.integers(members.shape[1], size=(MIXED, 1))
    donors = tested[rng.integers(HELD_OUT, size=(MIXED, texts.shape[1])), places]

    def table(cells: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
        roles = {"Sent": cells[:, :length], "Answer": cells[:, length:], "Answer_label": labels}
        return pd.DataFrame(
            {f"{role}_{n}": own for role, x in roles.items() for n, own in enumerate(x.T, 1)}
        )

    rows = np.sort(trained, axis=None)
    test = table(texts[donors, np.arange(texts.shape[1])], kinds[donors[:, 0]])
    return table(texts[rows], kinds[rows]), test


def scores(data: str, folder: Path, probe: str) -> Iterator[tuple[str, Score]]:
    options = {"probe": probe, "controls": "analogy" if probe == "dual-vae" else "context-withheld"}
    for split, runs in (("random", 3), ("unseen", 5)):
        out = folder / f"{probe}-{split}"
        yield split, tfblm.run(data, split=split, runs=runs, out=out, **options).scores[0]
    for seed in range(SEEDS):
        (train, test), out = mixed_sets(data, seed), folder / f"{probe}-mixed-{seed}"
        yield "mixed", tfblm.run(train, test=test, runs=1, seed=seed, out=out, **options).scores[1]


def draw(found: dict[tuple[str, str], list[float]]) -> Figure:
    figure = Figure((7.2, 2.9), layout="constrained")
    ax = figure.subplots()
    for place, (system, (label, colour)) in enumerate(SYSTEMS.items()):
        x = [column + 0.22 * (place - 1.5) for column in range(len(TESTS))]
        means = [mean(found[test, system]) for test in TESTS]
        ax.bar_label(ax.bar(x, means, 0.2, color=colour, label=label), fmt="%.2f", padding=2)
    ax.axhline(chance := mean(found["unseen", "chance"]), color="black", ls="--", lw=0.9)
    ax.annotate(" chance", (1, chance), xycoords=("axes fraction", "data"), va="center")
    ax.set_xticks(range(len(TESTS)), TESTS.values())
    ax.tick_params(axis="x", length=0)
    ax.set(ylabel="accuracy", ylim=(0, 1.1), title="French agreement (BLM-AgrF type I) in mBERT")
    figure.legend(loc="outside lower center", ncols=2, fontsize=9)
    return figure


def main(data: str, folder: str) -> None:
    found: dict[tuple[str, str], list[float]] = defaultdict(list)
    for probe in ("dual-vae", "rule"):
        for test, score in scores(data, Path(folder), probe):
            found[test, probe] += score.runs
            others = {name: other.accuracy for name, other in score.controls.items()}
            others |= {"model-free": others[score.baseline], "chance": score.chance}
            for name, accuracy in others.items():
                found[test, name].append(accuracy)
    for (test, system), own in sorted(found.items()):
        spread = f" (std {stdev(own):.3f})" if system in ("dual-vae", "rule") else ""
        print(f"{test}, {system}: {mean(own):.3f}{spread}")
    with plots.style():
        png = plots.render(draw(found), "png")
    image = Image.open(io.BytesIO(png)).convert("RGB").quantize(64)
    image.save(Path(__file__).with_suffix(".png"), optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
