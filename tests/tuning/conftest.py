import numpy as np
import pytest

from tests.samples import write_problems
from tfblm.blm.readers import read_problems


@pytest.fixture(scope="session")
def blm(tmp_path_factory):
    """Problems and vectors for them: two layers of noise, the second with each word's number."""
    folder = tmp_path_factory.mktemp("blm")
    data = write_problems(folder / "problems.csv")
    sentences = read_problems(data).sentences
    plural = np.array([[word.endswith("s") for word in s.split()[-6:]] for s in sentences], float)
    vectors = np.random.default_rng(0).random((len(sentences), 2, 48))
    vectors[:, 1] = vectors[:, 1] / 4 + np.tile(np.hstack([plural, 1 - plural]), 4)
    np.savez(folder / "vectors.npz", sentences=sentences, vectors=vectors)
    return {"data": data, "encoder": str(folder / "vectors.npz")}
