from dataclasses import replace

import numpy as np

from tests.samples import HEADER, problem_rows, write_problems
from tfblm.blm.readers import read_problems
from tfblm.blm.scorer import examples_of
from tfblm.blm.summaries import points_of, slots_of

COLUMNS = ["Sent_template_1", "sent template 3", *(f"Answer_template_{i}" for i in (4, 3, 2, 1))]


def with_templates(tmp_path):
    rows = [[*row, "A", "C", "V_d", "V_c", "V_b", "N_pl V_a"] for row in problem_rows(1)]
    rows[1][4] = rows[1][3]
    return read_problems(write_problems(tmp_path / "a.csv", rows, HEADER + COLUMNS))


def test_templates_follow_their_candidates_through_merging_and_joining(tmp_path, problems_file):
    with_templates(tmp_path)
    problems = read_problems(problems_file.parent)
    assert problems.templates[0].tolist() == ["N_pl V_a", "V_b", "V_c", "V_d"]
    assert problems.templates[1].tolist() == ["N_pl V_a", "V_c", "V_d", ""]
    assert (problems.pattern[0], problems.pattern[-1]) == ("A | C", "")
    assert not problems.templates[-1].any()


def test_templates_never_reach_a_probe(tmp_path):
    problems = with_templates(tmp_path)
    np.testing.assert_equal(
        examples_of(problems), examples_of(replace(problems, templates=None, pattern=None))
    )


def test_a_code_is_labelled_as_its_candidate_and_a_latent_as_its_answer(tmp_path):
    problems = with_templates(tmp_path).take(np.arange(2))
    outputs = {"scores": np.array([[0, 1, 0, 0], [1, 0, 0, 9]]), "latent": np.eye(2)}
    latents = points_of(problems, outputs)
    assert latents.labels["template"] == ["N_pl V_a"] * 2
    assert latents.labels["error kind"] == ["agreement", "correct"]

    codes = points_of(problems, outputs | {"codes": np.arange(8).reshape(2, 4, 1)})
    assert codes.vectors.ravel().tolist() == list(range(7))
    assert codes.labels["template: V"] == list("abcdacd")
    assert codes.labels["picked"] == ["no", "yes", "no", "no", "yes", "no", "no"]
    assert codes.labels["error kind"][4:] == ["correct", "first-attractor-number", "subject-number"]


def test_slots():
    assert slots_of(["Prefix N_sg", "V_pl", ""]) == {
        "template: N": ["sg", "absent", "absent"],
        "template: V": ["absent", "pl", "absent"],
    }
