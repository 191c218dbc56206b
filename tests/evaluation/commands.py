"""Each command that fits, on tiny inputs in the working folder. They share compiled probes."""

import functools
import json
import shutil
import sys
from pathlib import Path

import gensim.models
import numpy as np
import pytest

from tests.faults.inputs import write_inputs
from tests.samples import problem_rows, write_bert
from tfblm.io.progress import ProgressBar
from tfblm.training.trainer import Trainer

_BLM = "problems.csv --encoder vectors.npz --probe ffnn --epochs 2"
_GENDER = "--folds 2 --hidden 16 --epochs 2"
LINES = {
    "run": f"run {_BLM} --runs 3 --control shuffled-labels",
    "sweep": f"sweep {_BLM} --runs 2",
    "curve": f"curve {_BLM} --runs 2 --size 40",
    "tune": f"tune {_BLM} --learning-rate 0.001,0.01",
    "pipeline": "pipeline small.toml",
    "transfer": "gender transfer --nouns sv=nouns.csv --vectors sv=sv.vec "
    f"--nouns da=nouns.csv --vectors da=da.vec {_GENDER}",
    "layers": f"gender layers nouns.csv --encoder bert --input lemma {_GENDER}",
    "ablation": "gender ablation corpus.txt --nouns nouns.csv --language sv --dimensions 8 "
    f"--workers 1 --patience 1 {_GENDER}",
    "gender-tune": "gender tune --nouns nouns.csv --vectors sv.vec "
    f"--learning-rate 0.001,0.01 {_GENDER}",
}
_INCIDENTAL = {"fits", "steps", "seconds", "seconds_per_epoch", "cached"}
_unbroken = {}


@pytest.fixture
def command(cli, monkeypatch):
    """Run one of `LINES` in `out`, for its JSON. A later option replaces an earlier."""
    write_inputs(Path(), "vectors.npz")
    write_bert(Path("bert"), width=8, depth=1)
    Path("da.vec").write_text(Path("sv.vec").read_text().replace("-", ""))
    sentences = sorted({sentence for row in problem_rows() for sentence in row[:7]})
    vectors = np.random.default_rng(0).normal(size=(len(sentences), 2, 48))
    np.savez("vectors.npz", sentences=sentences, vectors=vectors)
    small = functools.partial(gensim.models.FastText, bucket=100)
    monkeypatch.setattr(gensim.models, "FastText", small)
    return lambda name, *more: cli(*LINES[name].split(), "--out", "out", "--json", *more)


@pytest.fixture
def unbroken(command):
    """What a command gives when nothing stops it: its `essence`, and how many fits it makes."""

    def call(name):
        if name not in _unbroken:
            result = command(name).json
            assert result["fits"]["cached"] == 0
            _unbroken[name] = essence(result), result["fits"]["ran"]
            shutil.rmtree("out")
            shutil.rmtree("cache", ignore_errors=True)
        return _unbroken[name]

    return call


class Trained(list):
    """The fits that have trained here. `during` has, by number, what to do after a first epoch."""

    def __init__(self):
        self.during = {}


@pytest.fixture
def trained(monkeypatch):
    trained, fit = Trained(), Trainer.fit

    def watched(trainer, *arguments, **options):
        trained.append(options["label"])
        with monkeypatch.context() as patch:
            if event := trained.during.pop(len(trained), None):
                events = [event]
                patch.setattr(ProgressBar, "update", lambda *_: events and events.pop()())
            return fit(trainer, *arguments, **options)

    monkeypatch.setattr(Trainer, "fit", watched)
    return trained


def plain(result):
    """A JSON result without its times and its counts of work."""
    return json.loads(
        json.dumps(result), object_hook=lambda d: {k: d[k] for k in d.keys() - _INCIDENTAL}
    )


def essence(result):
    """The result and every table of its folder. A pipeline's name its data by absolute paths."""
    tables = {
        file.relative_to(result["run"]): file.read_text().replace(f"{Path.cwd()}/", "")
        for file in Path(result["run"]).rglob("*.csv")
    }
    assert any(file.name == "predictions.csv" for file in tables)
    return plain(result), tables


def in_a_process(name):
    from tfblm.cli.main import main

    sys.argv = ["tfblm", *LINES[name].split(), "--out", "out"]
    main()
