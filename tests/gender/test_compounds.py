"""The word lists here are model-written."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfblm
from tests.samples import NOUNS
from tfblm.evaluation.folds import deal, stratified_folds
from tfblm.gender.task import make_task
from tfblm.studies import gender_tune
from tfblm.studies.gender_tune import GenderSearch, GenderTuneOptions
from tfblm.words.compounds import heads

SWEDISH = Path(__file__).parents[1] / "cases" / "swedish-compounds.csv"


def task_of(pairs, stems=None):
    nouns = tfblm.read_nouns([{"lemma": lemma, "gender": gender} for lemma, gender in pairs])
    return make_task(nouns, 5, stems)


def test_an_unlisted_head_stays_in_one_fold():
    task = make_task(tfblm.read_nouns(SWEDISH), 10)
    head = pd.read_csv(SWEDISH).set_index("lemma")["head"][task.lemmas].to_numpy()
    assert len(set(zip(head, task.groups, strict=True))) == len(set(task.groups)) == 16
    for fold in stratified_folds(task.labels, task.groups, 10, 0):
        assert not set(head[fold.test]) & set(head[fold.seen])


@pytest.mark.parametrize("form", ["{0}_{1}", "{0}-{1}", "{1}-{0}", "{1} de {0}"])
def test_a_marked_head_may_be_short_and_may_come_first(form):
    short = [a + b for a in "pt" for b in "aeiou"]
    task = task_of(
        (form.format(NOUNS[(7 * i + j) % 20], head), "mf"[i % 2])
        for i, head in enumerate(short)
        for j in range(9)
    )
    assert np.bincount(task.groups).tolist() == [9] * 10


def test_a_listed_head_keeps_any_number_of_compounds():
    lemmas = ["tür", "haus", "haustür", "ei", "ente", "entenei", "partei"]
    lemmas += [f"{noun}haus" for noun in NOUNS]
    key = dict(zip(lemmas, heads(lemmas, "n" * len(lemmas)), strict=True))
    assert key["tür"] == key["haustür"] and key["ei"] == key["entenei"] != key["partei"]
    assert {key[f"{noun}haus"] for noun in NOUNS} == {key["haus"]}


def test_stems_join_heads():
    nouns = tfblm.read_nouns(SWEDISH)
    stems = ["badhus" if lemma == "badrum" else lemma for lemma in nouns.lemmas]
    assert sorted(np.bincount(make_task(nouns, 10, stems).groups)) == [8] * 14 + [16]


def test_too_few_heads_are_refused():
    with pytest.raises(tfblm.InputError, match="these have only 2"):
        task_of((f"{n}-{head}", head) for n in NOUNS for head in "mf")


@pytest.mark.parametrize("language", ["sv", "da", "nl", "fr", "nb"])
def test_a_treebank_has_no_giant_group(real_data, language):
    groups = make_task(tfblm.read_nouns(real_data / "gender/ud" / language), 10).groups
    assert np.bincount(groups).max() < 0.04 * len(groups) < 0.25 * len(set(groups))


@pytest.mark.parametrize("old", [False, True])
def test_a_search_keeps_heads_together_unless_an_old_release_began_it(monkeypatch, old):
    if old:
        monkeypatch.setattr(gender_tune, "FIRST_RELEASES", (None,))
    vectors = {lemma: np.ones(4) for lemma in tfblm.read_nouns(SWEDISH).lemmas}
    search = GenderSearch(GenderTuneOptions(SWEDISH, vectors, folds=3))
    task, dealer = search.nouns.task, gender_tune.deal_of_format_1 if old else deal
    groups = np.arange(128) if old else make_task(tfblm.read_nouns(SWEDISH), 3).groups
    (outer,) = stratified_folds(task.labels, groups, 1, 0, dealer)
    for fold in search.nouns.folds:
        assert fold.test.tolist() == outer.test.tolist()
        assert not set(groups[fold.train]) & set(groups[fold.validation])
