from dataclasses import replace

import numpy as np
import pytest

import tfblm
from tests.studies.toys import QUICK
from tfblm.blm.number_erasure import NumberErasure
from tfblm.blm.readers import read_problems
from tfblm.blm.task import BlmTask
from tfblm.evaluation.task import Dataset

TRAIN, TEST = np.arange(40), np.arange(40, 60)
FORMS = ("Subj_pl", "P1_pl", "P2_pl", "P2_None")


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    path = tmp_path_factory.mktemp("blm") / "a.csv"
    return tfblm.generate(path, type="III", problems=60, families=30).path


@pytest.fixture(scope="module")
def data(generated):
    """A vector's first dimensions say, with a little noise, which of `FORMS` its sentence has."""
    problems = read_problems(generated)
    table = np.random.default_rng(0).normal(0, 0.05, (len(problems.sentences), 12))
    templates = dict(zip(problems.candidates.flat, problems.templates.flat, strict=True))
    for rows, pattern in zip(problems.context, problems.pattern, strict=True):
        templates |= zip(rows, pattern.split(" | "), strict=True)
    for row, template in templates.items():
        table[row, :4] += [*(form in template for form in FORMS[:3]), "P2_sg" not in template]
    table[:, 3] -= table[:, 2]
    return Dataset(BlmTask(problems), table)


@pytest.mark.parametrize("phrases, erased", [(("Subj",), [0]), (("P1", "P2", "Subj"), [0, 1, 2])])
def test_the_phrases_number_goes_from_unseen_sentences_and_the_rest_stays(data, phrases, erased):
    after = NumberErasure(phrases, "").fit(data, TRAIN, 0)(data).table
    rows = data.task.problems.sentences_in(TEST)
    for form, has in enumerate((data.table[rows, :4] > 0.5).T):
        others = ~has & (data.table[rows, 3] < 0.5) if form == 2 else ~has
        gap = np.linalg.norm(after[rows[has]].mean(axis=0) - after[rows[others]].mean(axis=0))
        assert gap < 0.2 if form in erased else gap > 0.8, FORMS[form]


def test_no_answer_and_no_test_template_is_read(data):
    def erased(spoiled):
        own = data.task.problems
        templates, pattern = own.templates.copy(), own.pattern.copy()
        templates[spoiled], pattern[spoiled] = "Subj_sg", ""
        task = data.task.changed(templates=templates, pattern=pattern, answer=own.answer * 0)
        changed = replace(data, task=task)
        return NumberErasure(("Subj",), "").fit(changed, TRAIN, 0)(changed).table

    clean = NumberErasure(("Subj",), "").fit(data, TRAIN, 0)(data).table
    np.testing.assert_array_equal(erased(TEST), clean)
    assert not np.allclose(erased(TRAIN[:20]), clean, atol=1e-2)


def test_a_run_gains_it_as_a_control_and_keeps_it(generated):
    first = tfblm.run(generated, **QUICK, out="run")
    more = tfblm.run(generated, **QUICK, out="run", erase="subj")
    assert (more.fits.ran, more.scores[0].accuracy) == (1, first.scores[0].accuracy)
    assert "Subj-number-erased" in more.scores[0].controls
    assert tfblm.run(generated, **QUICK, out="run").scores == more.scores
    with pytest.raises(tfblm.InputError, match="unknown thing to erase 'gender'; choose from num"):
        tfblm.run(generated, **QUICK, erase="gender")


def test_without_templates_it_is_refused(problems_file):
    with pytest.raises(
        tfblm.InputError, match=r"problems\.csv: can't erase number, since no templ"
    ):
        tfblm.run(problems_file, **QUICK, erase="number")
