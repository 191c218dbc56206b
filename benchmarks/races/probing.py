"""One feature and a whole profile, beside the usual recipe on the same words and folds.

Each side is a whole process with an empty cache, on mBERT's 13 layers and 5 folds. The treebank
is by default French Sequoia, which is fetched.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import mean

import pandas as pd

import tfblm
from benchmarks.processes import Cost, measure, print_row, python
from benchmarks.processes import tfblm as command
from tfblm.io.files import read_lines
from tfblm.words.treebank import treebank_files

PARTS = ("feature", "profile", "scale", "questions")


def race(files: list[str], arguments: str, by_length: bool, folder: Path) -> None:
    ours = measure([*command(f"{arguments} --json"), *files], folder)
    result = json.loads(ours.output)
    holds = next(iter(result["encoders"].values()))["holds"] if "encoders" in result else None
    holds, folds = holds or {result["feature"]: result}, {}
    for feature, one in holds.items():
        table = pd.read_csv(folder / one["run"] / "predictions.csv", keep_default_na=False)
        folds[feature] = dict(zip(table["lemma"], table["fold"], strict=True))
    (folder / "folds.json").write_text(json.dumps(folds), encoding="utf-8")
    call = f"probing.probe({files}, {list(holds)}, 'folds.json', {by_length})"
    theirs = measure(python(f"from benchmarks.peers import probing; {call}"), folder)
    found = json.loads(theirs.output)
    for feature, one in holds.items():
        sides = [layer["accuracy"] for layer in one["layers"]], found["accuracies"][feature]
        print_row(
            feature, f"{one['items']:,}", *(f"{mean(s):.3f}, {max(s):.3f}" for s in sides), ""
        )
    encoding, ratio = f"{found['encoding']:.0f} s to encode", theirs.seconds / ours.seconds
    print_row(f"`{arguments}`", "", ours, f"{theirs}; {encoding}", f"{ratio:.1f}")


def repeated(files: list[str], times: int, out: Path) -> str:
    """Each copy's sentences start with its own number, so that none is encoded already."""
    with out.open("w", encoding="utf-8") as file:
        for copy in range(times):
            for _, line in (line for name in files for line in read_lines(Path(name))):
                file.write(f"1\t{copy} {line[2:]}" if copy and line.startswith("1\t") else line)
    return str(out)


def alone(arguments: str, files: list[str], folder: Path) -> Cost:
    return measure([*command(arguments), *files], folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("treebank", nargs="?", type=Path)
    parser.add_argument("--part", choices=PARTS, action="append", help="by default all")
    parser.add_argument("--by-length", action="store_true", help="sort the recipe's batches")
    options = parser.parse_args()
    path = options.treebank or tfblm.fetch_source("ud-fr-sequoia").path
    files, holds = (
        [str(file.resolve()) for file in treebank_files(path)],
        "profile --question holds",
    )
    print("Accuracies are the mean and the best of the layers.\n")
    print_row("", "Words", "tfblm", "The recipe", "Ratio", header=True)
    for part in options.part or PARTS:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            if part == "scale":
                large = repeated(files, 10, folder / "large.conllu")
                print_row(
                    f"`{holds}`, ten times the tokens", "", alone(holds, [large], folder), "", ""
                )
            elif part == "questions":
                print_row("`profile`", "", alone("profile", files, folder), "", "")
            else:
                arguments = "probe --feature NOUN:Gender" if part == "feature" else holds
                race(files, arguments, options.by_length, folder)


if __name__ == "__main__":
    main()
