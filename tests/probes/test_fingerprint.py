"""Probes that differ in ways that a few outputs at their first weights don't show."""

import keras
import pytest
from keras import layers, ops

from tests.studies.toys import probe_of
from tfblm.probes.design import Design
from tfblm.probes.fingerprint import fingerprint

DESIGN = Design(3, 12, (4, 3), kernel=3)


def capped(limit):
    return layers.Lambda(lambda x: ops.minimum(x, limit))


MIDDLES = {
    "an op's constant": lambda n: lambda x: ops.minimum(x, 50.0 * n),
    "a closure": lambda n: capped(50.0 * n),
    "a nested closure": lambda n: keras.Sequential([layers.Dense(4), capped(50.0 * n)]),
    "a nested setting": lambda n: keras.Sequential([layers.BatchNormalization(momentum=1 / n)]),
    "a seed": lambda n: layers.Dropout(0.5, seed=n),
    "a constraint": lambda n: layers.Dense(4, kernel_constraint=keras.constraints.MaxNorm(n)),
    "an initialiser": lambda n: layers.Dense(
        4, kernel_initializer=("he_normal", "he_uniform")[n % 2]
    ),
    "frozen weights": lambda n: layers.Dense(4, trainable=n == 1),
}


@pytest.mark.parametrize("middle", MIDDLES.values(), ids=MIDDLES)
def test_a_probe_is_known_again_and_told_from_its_near_twin(middle):
    first, other, again = (fingerprint(probe_of(lambda n=n: middle(n)), DESIGN) for n in (1, 2, 1))
    assert first == again != other
