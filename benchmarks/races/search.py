"""What a search costs beyond its training, at the paper's 120 epochs.

Bare training is every fit's epochs at that fit's median. The search is the whole process.
"""

import json

from benchmarks.processes import measure, print_row, tfblm
from tfblm.evaluation.runs import read_run

EPOCHS = 120


def main() -> None:
    space = "--grid 48x16 --latent 2 --latent 5 --latent 10 --latent 20 --latent 50"
    cost = measure(tfblm(f"tune problems.csv --encoder vectors.npz {space} --json"))
    result = json.loads(cost.output)
    trials = EPOCHS * sum(trial["seconds_per_epoch"] for trial in result["history"])
    winner = EPOCHS * read_run(result["winner"]).result.seconds_per_epoch
    print_row("Trials", "Whole search", "Bare trials", "Bare winner", "Ratio", header=True)
    ratio = cost.seconds / (trials + winner)
    print_row(result["trials"], cost, f"{trials:.0f} s", f"{winner:.0f} s", f"{ratio:.2f}")


if __name__ == "__main__":
    main()
