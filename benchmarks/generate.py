"""Time `tfblm generate` on type III problems: the whole command, and the Python call alone.

python benchmarks/generate.py [PROBLEMS...]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tfblm.blm.generator import generate

COMMAND = Path(sys.executable).with_name("tfblm")


def main(sizes: list[int]) -> None:
    print("problems  command (s)  call (s)  file (MB)")
    for problems in sizes:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "problems.csv")
            start = time.perf_counter()
            subprocess.run(
                [COMMAND, "generate", "--type=III", f"--problems={problems}", "--out", out],
                check=True,
                capture_output=True,
            )
            command = time.perf_counter() - start
            out.unlink()
            start = time.perf_counter()
            generate(out, type="III", problems=problems)
            call = time.perf_counter() - start
            print(f"{problems:8}  {command:11.1f}  {call:8.1f}  {out.stat().st_size / 1e6:9.0f}")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [2_400, 38_400, 384_000])
