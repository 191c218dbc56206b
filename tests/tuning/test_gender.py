import csv
from pathlib import Path

import numpy as np
import pytest

import tfblm

NOUNS = [f"noun{i}" for i in range(400)]


@pytest.fixture(autouse=True)
def files():
    """Gender is whether two dimensions agree in sign, which one hidden unit can't tell."""
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 1], (len(NOUNS), 2))
    vectors = np.hstack([signs, signs, np.zeros((len(NOUNS), 4))]) + rng.normal(0, 0.1, (400, 8))
    genders = np.where(signs.prod(axis=1) > 0, "Com", "Neut")
    Path("n.csv").write_text("lemma,gender\n" + "\n".join(map("{},{}".format, NOUNS, genders)))
    rows = (" ".join([noun, *map(str, row)]) for noun, row in zip(NOUNS, vectors, strict=True))
    Path("v.vec").write_text("\n".join(rows))


def test_the_size_that_can_learn_wins_and_is_tested_on_unseen_nouns(cli):
    command = ["gender", "tune", "--nouns", "n.csv", "--vectors", "v.vec", "--out", "out"]
    command += ["--hidden", 1, "--hidden", "32,1", "--learning-rate", 0.03, "--epochs", 20]
    result = cli(*command, "--json").json
    assert result["trials"] == 2 and result["best"]["hidden"] == 32
    assert result["history"][0]["score"] > 0.3 > 0.1 > result["score"]
    assert result["test"]["accuracy"] > 0.95 and result["test"]["nouns"] == 40
    assert "The accuracy of the winner is" in cli(*command).out

    hypermodel = tfblm.GenderHyperModel("n.csv", "v.vec")
    task, folds = hypermodel.search.nouns.task, hypermodel.search.nouns.folds
    with Path(result["winner"], "predictions.csv").open() as file:
        tested = np.isin(task.lemmas, [row["lemma"] for row in csv.DictReader(file)])
    assert tested.sum() == 40 and len(folds) == 5
    for fold in folds:
        assert sorted(fold.test) == list(np.flatnonzero(tested)) and not tested[fold.seen].any()
    validated = np.concatenate([fold.validation for fold in folds])
    assert sorted(validated) == list(np.flatnonzero(~tested))


def test_the_hypermodel_declares_sizes_around_the_width():
    from tfblm.tuning.oracles import kt

    hp = kt.HyperParameters()
    hp.values["hidden"] = 16
    model = tfblm.GenderHyperModel("n.csv", "v.vec").build(hp)
    assert hp.space[0].values == [1, 2, 4, 8, 16, 32] and model.get_layer("hidden").units == 16


def test_bad_settings_are_named():
    with pytest.raises(tfblm.InputError, match="hidden must be at most 16384"):
        tfblm.gender_tune("n.csv", "v.vec", hidden=[8, 10**6])
