"""Seconds an epoch, validation included: `tfblm run` and stock PyTorch layers, in turns.

    python benchmarks/epochs.py DATA [PROBE ...]

DATA is BLM-AgrF type I, split at random into 1,658 training and 415 validation problems. Both
sides get the same embeddings and split. The first epoch, in which tfblm compiles, is shown apart.
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

from stock_probes import epoch_seconds

from tfblm.backend import tensorflow as tf
from tfblm.blm.experiment import prepare
from tfblm.blm.fitting import Fitter, examples_of
from tfblm.blm.study import settings_from

PUBLISHED = ["dual-vae", "vae", "cnn", "ffnn", "dual-vae-1d", "vae-1d", "cnn-1d"]


def matrix_rate():
    """GFLOP/s of one large float32 product: about the most that this machine can do."""
    a, b = tf.ones((2048, 3072)), tf.ones((3072, 768))
    seconds = []
    for _ in range(20):
        start = time.perf_counter()
        tf.matmul(a, b).numpy()
        seconds.append(time.perf_counter() - start)
    return 2 * 2048 * 3072 * 768 / median(seconds) / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("probes", nargs="*", default=PUBLISHED)
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()

    print(f"Matrix rate: {matrix_rate():.0f} GFLOP/s")
    for name in args.probes:
        with tempfile.TemporaryDirectory() as folder:
            settings = settings_from(args.data, probe=name, split="random", runs=1, epochs=8)
            experiment = prepare(settings, Path(folder))
            table, problems, (split,) = experiment.embed(), experiment.problems, experiment.splits
            parts = [examples_of(problems.take(rows)) for rows in (split.train, split.validation)]
            fitter, ours, theirs = Fitter(experiment, table), [], []
            for _ in range(args.rounds):
                ours += fitter.fit(0, problems, Path(folder), name).seconds
                theirs += epoch_seconds(name, table, *parts, epochs=3)[1:]
        print(
            f"{name:12} tfblm {median(ours):.3f} (first {ours[0]:.1f})   "
            f"PyTorch {median(theirs):.3f}   {median(theirs) / median(ours):.1f}x"
        )


if __name__ == "__main__":
    main()
