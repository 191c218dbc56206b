import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from tfblm.errors import InputError
from tfblm.evaluation.erasure import UNLABELLED, Erasure, LeaceEraser
from tfblm.evaluation.task import Dataset
from tfblm.io.records import digest

TRAIN, TEST = np.arange(600), np.arange(600, 1000)


def sample(rows, width, classes, seed=0):
    """Correlated vectors that hold a concept, whose first class is the commonest, and another."""
    rng = np.random.default_rng(seed)
    concept = np.where(rng.random(rows) < 0.3, 0, np.arange(rows) % classes)
    other = rng.integers(2, size=rows)
    noise = rng.normal(size=(rows, width)) @ rng.normal(size=(width, width)) / width**0.5
    means = rng.normal(size=(classes, width))[concept] + rng.normal(size=(2, width))[other]
    return 3 + noise + means, concept, other


@pytest.mark.parametrize("rows, width, classes", [(400, 24, 2), (300, 40, 6), (30, 96, 3)])
@pytest.mark.parametrize("spherical", [False, True])
def test_it_equals_the_concept_erasure_package(rows, width, classes, spherical):
    reference, torch = pytest.importorskip("concept_erasure"), pytest.importorskip("torch")
    vectors, concept, _ = sample(rows + 20, width, classes)
    if spherical:
        vectors = np.random.default_rng(1).normal(size=vectors.shape)
    x, z = torch.from_numpy(vectors), torch.from_numpy(np.eye(classes)[concept])
    expected = reference.LeaceEraser.fit(x[:rows], z[:rows])(x).numpy()
    assert np.abs(expected - vectors).max() > 0.1
    found = LeaceEraser.fit(vectors[:rows], concept[:rows])(vectors)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_fresh_linear_probe_falls_to_the_majority_class_and_reads_the_rest(classes):
    vectors, concept, other = sample(1000, 32, classes)
    data = Dataset(None, vectors.astype("float32"))
    erased = Erasure("Case", concept).fit(data, TRAIN, 0)(data).table

    def picks(table, labels):
        table = table - table[TRAIN].mean(axis=0)
        return LogisticRegression().fit(table[TRAIN], labels[TRAIN]).predict(table[TEST])

    assert np.mean(picks(data.table, concept) == concept[TEST]) > 0.95
    assert set(picks(erased, concept)) == {0}
    assert np.mean(picks(erased, other) == other[TEST]) > 0.95


def test_only_labelled_training_rows_are_read():
    vectors, concept, _ = sample(1000, 8, 3)
    concept[:100] = UNLABELLED

    def last_row(spoiled):
        table, labels = vectors.copy(), concept.copy()
        table[spoiled], labels[spoiled] = 9, np.minimum(labels[spoiled], 0)
        data = Dataset(None, table)
        return Erasure("Case", labels).fit(data, TRAIN, 0)(data).table[-1]

    clean = last_row([])
    np.testing.assert_array_equal(last_row([*range(100), *TEST[:-1]]), clean)
    assert not np.allclose(last_row(np.arange(100, 150)), clean, atol=1e-2)


def test_the_projection_erases_the_encoders_own_vectors():
    vectors, concept, _ = sample(1000, 8, 3)
    data = Dataset(None, vectors)
    erased = Erasure("Case", concept).fit(data, TRAIN, 0)(data)
    centre, matrix = erased.projection
    for table in (vectors, erased.table):
        np.testing.assert_allclose((table - centre) @ matrix + centre, erased.table, atol=1e-4)


@pytest.mark.parametrize(
    "vectors", [np.ones((8, 3)), np.r_[np.eye(4), -np.eye(4)], np.r_[np.eye(4), -1.01 * np.eye(4)]]
)
def test_the_means_meet_where_the_covariance_is_zero_or_a_sphere(vectors):
    erased = LeaceEraser.fit(vectors, np.arange(8) // 4)(vectors)
    np.testing.assert_allclose(erased[:4].mean(axis=0), erased[4:].mean(axis=0), atol=1e-9)


def test_other_labels_are_another_fit_and_one_value_is_refused():
    one, two = (Erasure("Case", np.array(labels)) for labels in ([0, 0, 1], [0, 1, 1]))
    assert digest(one) != digest(two)
    with pytest.raises(InputError, match="can't erase Case"):
        one.fit(Dataset(None, np.eye(3)), np.arange(2), 0)
