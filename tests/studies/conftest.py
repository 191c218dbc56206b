import pytest

from tests.serving.runs import briefly


@pytest.fixture(scope="module")
def uncompiled(tmp_path_factory):
    with briefly(tmp_path_factory.mktemp("uncompiled")):
        yield
