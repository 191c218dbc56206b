"""Seconds from typing a `tfblm run` with cached vectors to its first epoch."""

import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import tfblm
from benchmarks import processes
from benchmarks.inputs import SEED, SIZES, write_vectors
from benchmarks.processes import ENVIRONMENT, measure, print_row


def first_epoch(arguments: str) -> tuple[float, float]:
    """When training starts, which opens its log, and when the first epoch is in that log."""
    with tempfile.TemporaryDirectory() as out:
        start, times, size = time.perf_counter(), [], 0
        command = processes.tfblm(f"run {arguments} --out {out}")
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, env=ENVIRONMENT, stdout=quiet, stderr=quiet) as child:
            while len(times) < 2 and child.poll() is None:
                now = sum(f.stat().st_size for f in Path(out).glob("logs/run-1/train/*"))
                if now > size:
                    times.append(time.perf_counter() - start)
                size = now
                time.sleep(0.02)
            child.terminate()
    return times[0], times[1]


def main() -> None:
    large = SIZES["large"].problems
    tfblm.generate("large.csv", language="it", type="III", problems=large, seed=SEED)
    write_vectors("large.csv", "large.npz")
    cases = {"The built-in set, mBERT": "", f"{large:,} problems": "large.csv --encoder large.npz"}
    measure(processes.tfblm(f"run {cases[f'{large:,} problems']} --runs 1 --epochs 1"))
    measure(processes.tfblm("run --epochs 1"))
    print_row("Data", "First epoch starts", "First epoch ends", header=True)
    for name, arguments in cases.items():
        times = zip(*(first_epoch(arguments) for _ in range(3)), strict=True)
        print_row(name, *(f"{median(seconds):.1f} s" for seconds in times))


if __name__ == "__main__":
    main()
