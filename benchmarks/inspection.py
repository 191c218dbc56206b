"""Seconds for `tfblm inspect` on generated type III sets, and for `tfblm --help`.

python benchmarks/inspection.py [PROBLEMS ...]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tfblm


def seconds(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "tfblm", *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    print(f"--help: {sorted(seconds('--help') for _ in range(5))[2]:.2f} s")
    for count in map(int, sys.argv[1:] or [2400, 38_400, 384_000]):
        with tempfile.TemporaryDirectory() as folder:
            path = tfblm.generate(Path(folder, "set.csv"), type="III", problems=count).path
            print(f"{count:,} problems: {seconds('inspect', path):.1f} s")


if __name__ == "__main__":
    main()
