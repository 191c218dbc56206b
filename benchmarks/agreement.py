"""Count and time the minimal pairs of treebanks, and draw the sample whose quality is judged."""

import argparse
import random
import time
from itertools import chain, zip_longest
from pathlib import Path

from tfblm.minimal_pairs.agreement import find_agreements
from tfblm.words.treebank import read_treebank


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.agreement", description=__doc__)
    parser.add_argument("treebanks", nargs="+", type=Path, help="a folder for each language")
    parser.add_argument("--sample", type=int, default=0, help="how many pairs of each to show")
    parser.add_argument("--seed", type=int, default=2029)
    options = parser.parse_args()
    for folder in options.treebanks:
        sentences = read_treebank(folder).sentences
        start = time.perf_counter()
        sets = find_agreements(sentences).pairs
        print(f"{folder.name}: {len(sentences):,} sentences, {time.perf_counter() - start:.2f} s")
        for name, pairs in sets.items():
            print(f"  {name}: {len(pairs):,}, {sum(p.attractor for p in pairs)} with an attractor")
        generator = random.Random(f"{options.seed}{folder.name}")
        shuffled = [reversed(generator.sample(pairs, len(pairs))) for pairs in sets.values()]
        in_turn = [pair for pair in chain.from_iterable(zip_longest(*shuffled)) if pair]
        for pair in in_turn[: options.sample]:
            before, after = pair.good[: pair.good_span[0]], pair.good[pair.good_span[1] :]
            print(f"  {pair.name}\t{before}[{pair.good_form} > {pair.bad_form}]{after}")


if __name__ == "__main__":
    main()
