import pytest

from tests.interventions.planted import write_planted, write_treebank
from tfblm.encoders.language_model import LanguageModel
from tfblm.minimal_pairs.agreement import find_agreements
from tfblm.studies.intervene import InterveneOptions, InterveneStudy
from tfblm.words.treebank import read_treebank


@pytest.fixture(scope="session")
def treebank(tmp_path_factory):
    return write_treebank(tmp_path_factory.mktemp("treebank") / "made-up.conllu")


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    return LanguageModel(write_planted(tmp_path_factory.mktemp("planted")))


@pytest.fixture(scope="session")
def make_study(treebank):
    def make(model, path=treebank, **settings):
        agreements = find_agreements(read_treebank(path).sentences)
        return InterveneStudy(InterveneOptions(path, **settings), model, agreements, {})

    return make
