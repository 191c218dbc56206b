"""Time every feature through the command line and the API, and then race single parts.

Prints Markdown tables. All of it takes about two hours on 2 cores, and 12 GB of disk. Linux only.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.features import FEATURES, Feature
from benchmarks.inputs import SIZES
from benchmarks.processes import ENVIRONMENT, measure, print_row, python, scratch, tfblm
from benchmarks.server import serving

RACES = ("epochs", "encoding", "start", "serving", "scale", "search", "memory", "elmo", "intervals")
RACES += ("probing", "pairs", "intervene")


def main() -> None:
    known = [*FEATURES, *RACES]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all: {', '.join(known)}")
    parser.add_argument("--size", choices=SIZES, action="append", help="by default both")
    parser.add_argument("--inputs", type=Path, help="a folder to keep the inputs in, for next time")
    options = parser.parse_args()
    names, sizes = options.names or known, options.size or list(SIZES)
    if unknown := set(names) - set(known):
        parser.error(f"unknown: {', '.join(unknown)}")

    with tempfile.TemporaryDirectory() as temporary:
        root = (options.inputs or Path(temporary)).resolve()
        if features := [name for name in FEATURES if name in names]:
            print_row("Feature", "Input", "Command", "API", "Peer", "Peer's", "Ratio", header=True)
        for name in features:
            for size in sizes:
                with serving(source := inputs(root, size)):
                    time_feature(name, FEATURES[name], size, source)
        for name in (name for name in RACES if name in names):
            print(f"\n{name}\n", flush=True)
            with scratch(inputs(root, "small")) as folder:
                race = [sys.executable, "-m", f"benchmarks.races.{name}"]
                subprocess.run(race, cwd=folder, env=ENVIRONMENT, check=True)


def inputs(root: Path, size: str) -> Path:
    """Made in another process, since a child's peak memory starts at its parent's."""
    if not (root / size).exists():
        root.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=root))
        measure(
            python(f"from benchmarks import inputs; inputs.make(inputs.SIZES[{size!r}])"), draft
        )
        draft.rename(root / size)
    return root / size


def time_feature(name: str, feature: Feature, size: str, source: Path) -> None:
    numbers = vars(SIZES[size])
    call = feature.call.format(**numbers)
    ways = [
        tfblm(feature.command.format(**numbers)),
        python(f"from benchmarks.processes import time_call; time_call({call!r}, {feature.keras})"),
        python(f"from benchmarks.peers import {feature.peer_code.format(**numbers)}"),
    ]
    costs = []
    for way in ways:
        with scratch(source, feature.cached) as folder:
            costs.append(measure(way, folder))
    command, api, peer = costs
    print_row(
        *(f"`{name}`", feature.input.format(**numbers), command),
        f"{float(api.output.split()[-1]):.2f} s, {api.gigabytes:.2f} GB",
        *(feature.peer, peer, f"{peer.seconds / command.seconds:.1f}"),
    )


if __name__ == "__main__":
    main()
