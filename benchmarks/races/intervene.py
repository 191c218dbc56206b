"""A full map of mBERT's subject-verb number, beside PyTorch forward hooks on the same pairs.

Both sides fit the changes, and score every layer and place with both controls. Loading is left
out. Ours also writes its run folder and works out the intervals. Give a treebank's path, or French
Sequoia is fetched.
"""

import sys
import tempfile
import time
from pathlib import Path

import tfblm
from benchmarks.inputs import SEED
from benchmarks.peers import ENCODER
from benchmarks.peers.interventions import Hooked, largest_gap
from benchmarks.processes import print_row
from tfblm.encoders.language_model import LanguageModel
from tfblm.minimal_pairs.agreement import find_agreements
from tfblm.studies.intervene import InterveneOptions, InterveneStudy
from tfblm.words.treebank import read_treebank

PAIRS, TOLERANCE = 24, 1e-3


def main() -> None:
    path = sys.argv[1] if len(sys.argv) > 1 else tfblm.fetch_source("ud-fr-sequoia").path
    agreements = find_agreements(read_treebank(path).sentences)
    model, hooked = LanguageModel(ENCODER), Hooked(ENCODER, causal=False)
    with tempfile.TemporaryDirectory() as folder:
        first = InterveneOptions(path, layers=10, max_pairs=10, out=Path(folder, "first"))
        InterveneStudy(first, model, agreements, {}).run(first)  # It compiles the layers.

        out = Path(folder, "map")
        options = InterveneOptions(path, all_layers=True, max_pairs=PAIRS, seed=SEED, out=out)
        study = InterveneStudy(options, model, agreements, {})
        start = time.perf_counter()
        result = study.run(options)
        ours = time.perf_counter() - start
        margins = hooked.map(study)
        theirs = time.perf_counter() - start - ours
        if not (gap := largest_gap(study, out, margins)) < TOLERANCE:
            sys.exit(f"the two maps differ by {gap} nats")

    header = ("Pairs", "Fitted on", "Cells", "tfblm", "PyTorch hooks", "Ratio", "Largest gap")
    print_row(*header, header=True)
    print_row(
        *(f"{result.pairs} + {len(study.sample.others)}", result.fitted_pairs, len(result.effects)),
        *(f"{ours:.1f} s", f"{theirs:.1f} s", f"{theirs / ours:.1f}", f"{gap:.0e} nats"),
    )


if __name__ == "__main__":
    main()
