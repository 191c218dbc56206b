"""No command leads with a score that a leak or a shortcut could have given."""

import json
from pathlib import Path

import numpy as np
import pytest

import tfblm
from tests.samples import HEADER, NOUNS, problem_rows, write_bert, write_problems
from tests.studies.toys import QUICK, hashed
from tfblm.evaluation.spelling import SpellingVectors

CASES = Path(__file__).parents[1] / "cases"

pytestmark = pytest.mark.usefixtures("uncompiled")


def given_split(tested):
    rows = [[*row, "train"] for row in problem_rows(6)] + [[*row, "test"] for row in tested]
    return write_problems(Path("given.csv"), rows, [*HEADER, "split"])


def first_row(result):
    (table,) = result.summary()
    return dict(zip(table.header, next(iter(table.rows)), strict=True))


def test_a_leaky_split_leads_with_its_unseen_part():
    # Two families that training has, and two that it lacks.
    result = tfblm.run(given_split(problem_rows(8)[32:]), **QUICK)
    (score,), tested = result.scores, result.predictions
    assert (score.overlap, score.shared_families, score.unseen_problems) == (0.5, 0.5, 16)
    assert score.unseen.accuracy == pytest.approx(tested.credit[16:].mean())
    assert score.accuracy == pytest.approx(tested.credit.mean())
    row = first_row(result)
    assert (
        row["items"] == "16 unseen" and row["accuracy (95%)"][:5] == f"{score.unseen.accuracy:.3f}"
    )


@pytest.mark.parametrize("command", [tfblm.run, tfblm.curve, tfblm.tune])
def test_with_nothing_unseen_no_accuracy_is_shown(command):
    more = {"learning_rate": 0.01} if command is tfblm.tune else {}
    result = command(given_split(problem_rows(2)), **QUICK, **more)
    assert first_row(result)["accuracy (95%)"] == "none"
    assert "no score on unseen ones" in str(result).splitlines()[-1]
    assert "no score on unseen ones" in tfblm.write_report(result).path.read_text()


def test_a_clean_split_and_one_that_was_asked_to_be_random_lead_with_the_whole(problems_file):
    clean, random = (tfblm.run(problems_file, split=s, **QUICK) for s in ("unseen", "random"))
    assert clean.scores[0].unseen_problems is random.scores[0].unseen_problems is None
    assert "on unseen items" in clean.conclusion() and "memory may" in random.conclusion()


def test_every_command_shows_the_best_baseline_and_the_lead_on_it(problems_file):
    sentences = sorted({cell for row in problem_rows() for cell in row[:7]})
    np.savez("v.npz", sentences=sentences, vectors=hashed(sentences))
    options = {"probe": "ffnn", "runs": 1, "epochs": 1}
    table = "\n".join(f"{key} = {json.dumps(value)}" for key, value in options.items())
    Path("p.toml").write_text(
        'report = true\ninputs.a.path = "problems.csv"\n[studies.s]\ndata = "a"\nencoder = '
        f'"v.npz"\n{table}'
    )
    results = [
        tfblm.run(problems_file, encoder="v.npz", **options),
        tfblm.sweep(problems_file, encoders="v.npz", **options),
        tfblm.curve(problems_file, encoder="v.npz", sizes=30, **options),
        tfblm.tune(problems_file, encoder="v.npz", learning_rate=0.01, **options),
        tfblm.run_pipeline("p.toml"),
    ]
    for result in results:
        ((_, standing),) = result.standings()
        # The answer's words are the last sentence's, moved on by the step before it.
        assert (standing.baseline, standing.against.accuracy) == ("word-counts", 1)
        assert standing.against.lead == pytest.approx(standing.accuracy - 1)
        text = str(result)
        assert "word-counts" in text and "overlap" in text
        assert "baseline with no model" in text.splitlines()[-1]
    (compared,) = tfblm.compare(results[0], results[0]).differences
    assert compared.standings == (results[0].scores[0].standing,) * 2
    assert results[-1].report.is_file() and str(results[-1]).endswith(str(results[-1].report))


def test_a_gender_study_shows_spelling_unasked():
    genders = ["Neut" if noun.endswith(("l", "m")) else "Com" for noun in NOUNS]
    nouns = [{"lemma": noun, "gender": g} for noun, g in zip(NOUNS, genders, strict=True)]
    vectors = dict(zip(NOUNS, hashed(NOUNS), strict=True))
    result = tfblm.gender_transfer({"x": nouns}, {"x": vectors}, folds=3, epochs=1)
    spelling = result.baselines["x:x"]["spelling"]
    assert spelling.accuracy > 0.95 and spelling.better and result.languages["x"].controls is None
    assert "clearly below the best baseline with no model (spelling" in str(result)


def test_an_option_that_cannot_apply_is_stated_or_refused():
    data, options = given_split(problem_rows(8)[48:]), QUICK | {"probe": "ffnn"}
    result = tfblm.run(data, split="random", latent=9, pooling="mean", controls=True, **options)
    unapplied = {"split", "latent", "pooling", "permuted-dimensions", "untrained-encoder"}
    assert set(result.not_applied) == unapplied and "spelling" in result.scores[0].controls
    assert all(f"Not applied: {name}, since" in str(result) for name in unapplied)
    plain = tfblm.run(data, **options)
    assert not plain.not_applied
    with pytest.raises(tfblm.InputError, match="no controls"):
        _ = plain.control_predictions
    for control in ("permuted-dimensions", "untrained-encoder"):
        with pytest.raises(tfblm.InputError, match=f"the control {control} can't apply"):
            tfblm.run(data, controls=control, **options)


def test_text_that_the_encoder_cannot_read_is_refused(cli, small_bert):
    outcome = cli("run", CASES / "amharic.csv.gz", "--encoder", small_bert, "--out", "out")
    assert outcome.code == 2 and "amharic.csv.gz, line" in outcome.err and "[UNK]" in outcome.err
    assert not Path("out").exists()
    assert tfblm.embed(["the bal of the ሰው ."], encoder=small_bert).shape == (1, 48)
    with pytest.raises(tfblm.InputError, match="can't read"):
        tfblm.embed(["ሰው , ቤት . . ."], encoder=small_bert)


def test_nouns_in_a_script_that_the_encoder_lacks_are_refused(small_bert):
    nouns = [{"lemma": chr(0x1200 + n) * 4, "gender": "mf"[n % 2]} for n in range(30)]
    with pytest.raises(tfblm.InputError, match="30 of 30 nouns are unknown"):
        tfblm.gender_layers(nouns, small_bert, input="lemma")


@pytest.mark.parametrize("uncased", [True, False])
def test_candidates_with_the_same_tokens_are_counted(tmp_path, uncased):
    folder = write_bert(tmp_path / "bert")
    (folder / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": uncased}))
    with (folder / "vocab.txt").open("r+", encoding="utf-8") as file:
        text = file.read().translate(str.maketrans("àâêîôù", "áíóúñ¿"))
        file.seek(0)
        file.write(text)
    result = tfblm.run(CASES / "spanish-accents.csv", **QUICK | {"encoder": folder})
    (score,) = result.scores
    assert score.same_vectors == score.problems * uncased
    assert ("the same tokens" in str(result)) == uncased


def test_spelling_vectors_know_letters_alone():
    table = SpellingVectors(["les chats", "le chats", "dort", None], 64).table()
    likeness = table @ table[0] / (table[0] @ table[0])
    assert likeness[1] > 0.6 > 0.3 > likeness[2] and not table[3].any()


def test_predict_counts_as_the_columns_do_and_marks_its_answers(cli, small_bert, problems_file):
    trained = tfblm.run(problems_file, **QUICK | {"encoder": small_bert})
    model, tested = tfblm.export(trained).path, trained.predictions
    rows = [problem_rows()[line - 2] for line in tested.line]
    from_zero = [f"{name[:-1]}{int(name[-1]) - 1}" for name in HEADER]
    for header, first in ((HEADER, 1), (from_zero, 0)):
        file = write_problems(Path("new.csv"), rows, header)
        predicted = tfblm.predict(model, file)
        assert predicted.accuracy == pytest.approx(trained.scores[0].accuracy)
        assert [found.number - first for found in predicted.predictions] == list(tested.choice)
        assert (
            f"answer {tested.choice[0] + first}\t"
            in cli("predict", model, file).out.splitlines()[0]
        )
    unmarked = write_problems(Path("new.csv"), [row[:7] for row in rows], HEADER[:7])
    assert tfblm.predict(model, unmarked).accuracy is None
