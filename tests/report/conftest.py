import numpy as np
import pytest

import tfblm
from tests.samples import HEADER, HOSTILE, problem_rows, write_problems


@pytest.fixture(scope="session")
def studies(tmp_path_factory, small_bert):
    """A folder with a BLM run, in which every text is hostile, and a gender search."""
    folder = tmp_path_factory.mktemp("studies")
    header = [*HEADER, *(f"Answer_template_{i}" for i in (1, 2, 3, 4))]
    rows = [[*row, "V_sg", "V_pl", HOSTILE, "V_sg"] for row in problem_rows(11)]
    for row in rows[80:]:
        row[0], row[12] = HOSTILE, HOSTILE
    data = write_problems(folder / "problems.csv", rows[:80], header)
    other = write_problems(folder / "=1+1 <b>&$_$.csv", rows[80:], header)

    genders = ["Com", "Neut"] * 50
    vectors = np.random.default_rng(0).normal(size=(100, 12))
    nouns = write_problems(
        folder / "nouns.csv", [(f"n{i}", g) for i, g in enumerate(genders)], ["lemma", "gender"]
    )
    lines = (f"n{i} {' '.join(map(str, row))}\n" for i, row in enumerate(vectors))
    (folder / "nouns.vec").write_text("".join(lines))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFBLM_CACHE", str(folder / "cache"))
        tfblm.run(data, test=other, encoder=small_bert, runs=2, epochs=2, out=folder / "blm")
        quick = {"hidden": [8], "folds": 2, "epochs": 2}
        tfblm.gender_tune(nouns, folder / "nouns.vec", out=folder / "search", **quick)
    return folder
