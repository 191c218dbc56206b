"""Seconds an epoch at the paper's size: the trainer and stock PyTorch layers, in turns."""

import subprocess
import sys
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.inputs import SEED
from benchmarks.peers.probes import epoch_seconds
from benchmarks.processes import print_row
from tfblm.probes.design import Design
from tfblm.probes.registry import PROBES
from tfblm.training.trainer import Schedule, Trainer

PUBLISHED = ("dual-vae", "vae", "cnn", "ffnn", "dual-vae-1d", "vae-1d", "cnn-1d")
ROUNDS = 4


def race(name: str) -> None:
    random = np.random.default_rng(SEED)
    table = 0.3 * random.standard_normal((4352, 768), "float32")
    train, validation = (
        {
            "context": random.integers(len(table), size=(count, 7)),
            "candidates": random.integers(len(table), size=(count, 6)),
            "truth": np.eye(6)[[0] * count],
        }
        for count in (1658, 415)
    )
    trainer = Trainer(PROBES[name].build(Design()), table, Schedule(10))
    ours, theirs = list[float](), list[float]()
    for seed in range(ROUNDS):
        ours += trainer.fit(train, validation, seed=seed, logs=Path("logs")).seconds
        theirs += epoch_seconds(name, table, train, validation, epochs=3)[1:]
    a, b = median(ours), median(theirs)
    print_row(f"`{name}`", f"{a:.3f}", f"{b:.2f}", f"{b / a:.1f}", f"{ours[0]:.1f}")


def main() -> None:
    """A process for each probe, as a study has."""
    print_row("Probe", "tfblm", "PyTorch", "Ratio", "tfblm's first epoch", header=True)
    for name in PUBLISHED:
        subprocess.run([sys.executable, "-m", __spec__.name, name], check=True)


if __name__ == "__main__":
    race(sys.argv[1]) if sys.argv[1:] else main()
