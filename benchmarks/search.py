"""What a search costs beyond its training: python benchmarks/search.py DATA [--epochs N].

Bare training time is every trial's epochs at that trial's median seconds an epoch, validation
included. The search's time is the whole `tfblm tune` process: imports, reading, building and
compiling each probe, logs, and training and testing the winner. Embed DATA first, with any run.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

from tfblm.runs import read_run

PAPER_EPOCHS = 120


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--epochs", type=int, default=PAPER_EPOCHS)
    parser.add_argument("--latent", default="all")
    options = parser.parse_args()

    with TemporaryDirectory() as out:
        command = [sys.executable, "-m", "tfblm", "tune", options.data, "--out", out, "--json"]
        command += ["--epochs", str(options.epochs), "--latent", options.latent]
        start = time.perf_counter()
        result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        total = time.perf_counter() - start
        winner = read_run(result["winner"])["result"]["seconds_per_epoch"]

    trials = result["history"]
    epoch = sum(trial["seconds_per_epoch"] for trial in trials)
    bare = options.epochs * epoch
    setup = sum(trial["seconds"] for trial in trials) - bare
    fixed = total - bare - options.epochs * winner
    projected = (fixed + PAPER_EPOCHS * (epoch + winner)) / (PAPER_EPOCHS * epoch)
    for trial in trials:
        print(trial["values"], f"{trial['seconds_per_epoch']:.2f} s an epoch")
    print(f"{len(trials)} trials of {options.epochs} epochs: {total:.0f} s, {bare:.0f} s bare")
    print(f"measured: {total / bare:.2f} times bare")
    print(f"whatever the epochs: {setup / len(trials):.1f} s a trial, {fixed - setup:.0f} s once")
    print(f"projected to {PAPER_EPOCHS} epochs: {projected:.2f} times bare")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20:.1f} GiB")


if __name__ == "__main__":
    main()
