"""The paired difference between two finished runs."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from tfblm.errors import InputError, require_at_least
from tfblm.evaluation.runs import read_run
from tfblm.evaluation.scores import interval
from tfblm.io.files import PathLike
from tfblm.io.options import checks_arguments
from tfblm.io.tables import read_table
from tfblm.results.blm import ComparedSet, Comparison, PairedScore

_COLUMNS = ("set", "problem", "group", "credit")

_Tested = dict[str, dict[str, list[tuple[str, float]]]]
"""By test set and problem, its group and its credit in each run that tested it."""


@checks_arguments
def compare(first: PathLike, second: PathLike, seed: int = 0) -> Comparison:
    """Give the difference between two runs, on the problems that both tested under one name.

    Args:
        first: The folder or the result of a `tfblm.run`.
        second: Another.
        seed: For the paired interval.

    Example:
        >>> tfblm.compare("runs/rule", "runs/dual-vae").to_frame()[["set", "lead"]]
    """
    require_at_least(0, seed=seed)
    (ours, releases), (theirs, others) = _read(first), _read(second)
    differences = []
    for name, problems in ours.items():
        if shared := [key for key in problems if key in theirs[name]]:
            a, b = (
                np.array([sum(c for _, c in side[key]) / len(side[key]) for key in shared])
                for side in (problems, theirs[name])
            )
            low, high = interval(a - b, np.array([problems[key][0][0] for key in shared]), seed)
            other = PairedScore(float(b.mean()), float(np.mean(a - b)), (low, high), low > 0)
            differences.append(ComparedSet(name, len(shared), float(a.mean()), other))
    if not differences:
        raise InputError("the runs tested no problem in common; give both the same data and seed")
    return Comparison(tuple(differences), tuple(dict.fromkeys(releases + others)))


def _read(run: PathLike) -> tuple[_Tested, tuple[str, ...]]:
    folder = Path(run)
    if (record := read_run(folder)).study != "blm":
        raise InputError("not a run of `tfblm run`", folder)
    table = read_table(
        path := folder / "predictions.csv", set(_COLUMNS).issubset, ", ".join(_COLUMNS)
    )
    tested: _Tested = defaultdict(lambda: defaultdict(list))
    places = list(map(table.columns.index, _COLUMNS))
    for line, cells in table.rows:
        name, problem, group, credit = (cells[place] for place in places)
        try:
            tested[name][problem].append((group, float(credit)))
        except ValueError:
            raise InputError(f"the credit {credit!r} is not a number", path, line) from None
    return tested, record.result.releases
