"""The rule probe on made-up embeddings, in which words outweigh grammar."""

import json
import zlib
from itertools import product
from pathlib import Path

import keras
import numpy as np
import pytest
from scipy.fft import dct

import tfblm
from tests.samples import HEADER, problem_rows, write_problems
from tfblm.blm.experiment import Experiment
from tfblm.blm.options import RunOptions
from tfblm.blm.problems import Record, from_records
from tfblm.blm.subspace import grammar_subspace, project
from tfblm.encoders.pooling import WAVES, average
from tfblm.encoders.protocol import View
from tfblm.encoders.registry import load_encoder
from tfblm.encoders.store import embed_sentences

WIDTH = 60
FORMS = list(product((0, 1), repeat=2))
MIXING = np.random.default_rng(0).normal(size=(8, WIDTH))


def vector(sentence):
    """For "family a b": two directions hold the form, and six much longer ones the family."""
    family, a, b = sentence.split()
    words = np.random.default_rng(zlib.crc32(family.encode())).normal(0, 3, 6)
    noise = np.random.default_rng(zlib.crc32(sentence.encode())).normal(0, 0.1, WIDTH)
    return (np.array([2 * int(a), 2 * int(b), *words]) @ MIXING + noise).astype("float32")


class Toy:
    identity, width, depth, pools_itself = "toy", WIDTH, 0, True

    def encode(self, sentences, views):
        yield np.arange(len(sentences)), np.array([[vector(s)] for s in sentences])


def matrix(a, b, families):
    """Three corners of a square, then all four as candidates, the missing one first."""
    forms = [(1 - a, 1 - b), (a, 1 - b), (1 - a, b), *((a ^ x, b ^ y) for x, y in FORMS)]
    return [f"f{family} {x} {y}" for family, (x, y) in zip(families, forms, strict=True)]


def test_it_solves_mixed_unseen_families_and_reads_no_column(tmp_path):
    rng = np.random.default_rng(0)
    train = [[*matrix(a, b, [f] * 7), *"1000", f] for f in range(60) for a, b in FORMS]
    mixed = [matrix(*FORMS[i % 4], rng.integers(100, 140, 7)) for i in range(200)]
    # The same problems again: another answer marked right, and columns that would mislead.
    extra = ["family", *(f"Answer_template_{i}" for i in (1, 2, 3, 4))]
    misleading = [[*row, *"0010", "AE", "AE", "Correct", "WN1", "f1", *"wxyz"] for row in mixed]
    result = tfblm.run(
        write_problems(tmp_path / "train.csv", train, [*HEADER[:11], "family"]),
        test=[
            write_problems(tmp_path / "a.csv", [[*row, *"1000"] for row in mixed], HEADER[:11]),
            write_problems(tmp_path / "b.csv", misleading, HEADER + extra),
        ],
        probe="rule",
        encoder=Toy(),
        runs=1,
        controls=("context-withheld", "shuffled-labels"),
    )
    score = result.scores[1]
    assert score.overlap == 0 and score.accuracy > 0.95
    assert score.controls["context-withheld"].accuracy < 0.35
    assert score.controls["shuffled-labels"].accuracy < 0.4

    rows = result.predictions.to_dict("records")
    first, second = (
        [json.loads(row["scores"]) for row in rows if Path(row["set"]).name == name]
        for name in ("a.csv", "b.csv")
    )
    assert first == second

    # The stored model has the projection, and scores a candidate alone as among the others.
    probe = keras.models.load_model(result.run / "weights/run-1.keras")
    vectors = np.array([[vector(sentence) for sentence in mixed[0]]])
    for column, stored in enumerate(first[0]):
        inputs = {"context": vectors[:, :3], "candidates": vectors[:, [3 + column]]}
        alone = probe(inputs | {"truth": np.zeros((1, 1))})["scores"]
        assert alone.numpy().item() == pytest.approx(stored, abs=1e-4)


@pytest.mark.parametrize("mixed", [False, True])
def test_the_leading_directions_hold_the_forms(mixed):
    rng, records = np.random.default_rng(0), []
    for family, (a, b) in product(range(60), FORMS):
        row = matrix(a, b, rng.integers(60, size=7) if mixed else [family] * 7)
        offered = row[3 : 7 - (family % 5 == 0)]
        right = [i == 0 for i in range(len(offered))]
        records.append(Record(Path("a"), 1, row[:3], offered, right, [""] * len(offered)))
    problems = from_records(records)
    table = np.array([vector(sentence) for sentence in problems.sentences])
    weights = grammar_subspace(table, problems, np.repeat(range(60), 4), size=2, seed=0)

    unseen = np.array([[vector(f"new{f} {a} {b}") for f in range(50)] for a, b in FORMS])

    def between_forms(points):
        return points.mean(axis=1).var(axis=0).sum() / points.var(axis=(0, 1)).sum()

    assert between_forms(unseen) < 0.1
    assert between_forms(project(unseen.reshape(-1, WIDTH), *weights).reshape(4, 50, 2)) > 0.9


def test_the_waves_are_a_cosine_transform():
    states = np.random.default_rng(0).normal(size=(11, 5))
    expected = dct(states, axis=0)[:3] / (2 * 11)
    np.testing.assert_allclose([average(states, name) for name in WAVES], expected, atol=1e-6)


def test_a_wave_is_the_same_alone_and_in_a_batch(small_bert, monkeypatch, tmp_path):
    encoder, views = load_encoder(small_bert), [View(2, "wave1"), View(2, "cls")]
    sentences = [problem_rows(1)[row][0] for row in (0, 7)]
    together = embed_sentences(encoder, sentences, views)
    monkeypatch.setenv("TFBLM_CACHE", str(tmp_path / "other"))
    np.testing.assert_allclose(
        embed_sentences(encoder, sentences[:1], views)[0], together[0], atol=1e-5
    )


@pytest.mark.parametrize(
    ("options", "views"),
    [
        ({}, [(0, "mean"), *product((1, 2), WAVES)]),
        ({"layer": 1}, [(1, pooling) for pooling in WAVES]),
        ({"pooling": "cls"}, [(1, "cls"), (2, "cls")]),
        ({"layer": 2, "pooling": "mean"}, [(2, "mean")]),
    ],
)
def test_its_views_follow_the_options(small_bert, problems_file, options, views):
    asked = RunOptions(problems_file, probe="rule", **options)
    found = Experiment(asked).views(load_encoder(small_bert), asked.layer, asked.pooling)
    assert found == tuple(View(*view) for view in views)
