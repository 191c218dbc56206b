"""The public functions' keywords, as people, editors and type checkers meet them."""

import inspect
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import typer

import tfblm
from tfblm import InputError, ProbeSettings
from tfblm.blm.options import RunOptions
from tfblm.cli.main import make_app
from tfblm.studies.sweep import SweepOptions

FUNCTIONS = [name for name in tfblm.__all__ if name.islower()]


@pytest.mark.parametrize("name", [*FUNCTIONS, "ProbeSettings"])
def test_every_keyword_is_typed_and_explained_and_a_misspelling_names_it(name):
    function = getattr(tfblm, name)
    parameters, text = inspect.signature(function).parameters, inspect.getdoc(function)
    assert re.search(rf"Example:\s+>>> .*\b{name}\(", text, re.DOTALL)
    for keyword, parameter in parameters.items():
        assert parameter.kind is not parameter.VAR_KEYWORD
        assert parameter.annotation is not parameter.empty
        assert re.search(rf"^    \*?{keyword}: \S", text, re.MULTILINE)
        with pytest.raises(InputError, match=f"did you mean '{keyword}'"):
            function(**{f"{keyword}z": 1})


@pytest.mark.parametrize(
    ("name", "given", "keywords", "message"),
    [
        ("run", (), {"epochs": "many"}, "epochs must be a valid integer"),
        ("run", (), {"epochs": 1.5}, "epochs must be a valid integer"),
        ("run", (), {"runs": None}, "runs must be a valid integer"),
        ("run", (), {"learning_rate": 0}, "learning rate must be above 0"),
        ("run", (), {"beta": float("inf")}, "beta must be a finite number"),
        ("run", (), {"split": "rendom"}, "did you mean 'random'"),
        ("run", (), {"controls": ["analogie"]}, "did you mean 'analogy'"),
        ("run", (), {"probe": 3}, "unknown probe '3'"),
        ("run", (), {"out": 3}, "out can't be 3"),
        ("run", (3,), {}, "expected a path, a DataFrame"),
        ("run", ("a.csv", "rule"), {}, "only data may be given without a name"),
        ("run", ("a.csv",), {"data": "b.csv"}, "data is given twice"),
        ("sweep", (), {"layers": ["last"]}, "layers must be a valid integer"),
        ("gender_transfer", ("sv.csv", {}), {}, "by language"),
        ("gender_transfer", ({}, {}, 3), {}, "dictionaries can't be 3"),
        ("gender_layers", (), {}, "paths is missing"),
        ("gender_layers", ("a",), {"settings": {"folds": 2}}, "must be a tfblm.ProbeSettings"),
        ("ProbeSettings", (), {"folds": 51}, "folds must be at most 50"),
        ("ProbeSettings", (), {"controls": "all"}, "controls must be a valid boolean"),
        ("generate", ("a.csv",), {"problems": "many"}, "problems must be int or None, not 'many'"),
        ("generate", ("a.csv",), {"type": 2}, "type must be str"),
        ("generate", (), {}, "missing a required argument: 'out'"),
        ("embed", (["a"],), {"layer": 1.5}, "layer must be int"),
        ("export", (None,), {}, "run must be str or PathLike"),
        ("predict", (3, ["a"]), {}, "model must be"),
        ("compare", ("a", "b", -1), {}, "seed must be at least 0"),
        ("write_report", ("a",), {"overwrite": "no"}, "overwrite must be bool"),
        ("read_nouns", ([], ["Fem"]), {}, "gender map must be Mapping"),
    ],
)
def test_a_wrong_value_is_named(name, given, keywords, message):
    with pytest.raises(InputError, match=re.escape(message)):
        getattr(tfblm, name)(*given, **keywords)


def test_numpys_values_and_ranges_become_plain_ones():
    options = SweepOptions(
        runs=np.int64(2), beta=np.float32(0.5), layers=np.arange(2), poolings="cls"
    )
    assert repr(options) == repr(SweepOptions(runs=2, beta=0.5, layers=range(2), poolings=["cls"]))
    assert (options.layers, options.poolings) == ((0, 1), ("cls",))
    assert SweepOptions(layers=0).layers == (0,)
    assert RunOptions(controls=np.True_).controls is True
    assert RunOptions(controls="analogy").controls == ("analogy",)
    assert RunOptions(grid=np.array([8, 6])).grid == RunOptions(grid="8x6").grid == (8, 6)
    assert repr(replace(ProbeSettings(), folds=np.uint8(3))) == repr(ProbeSettings(folds=3))


def test_a_type_checker_sees_the_keywords_and_the_result(monkeypatch):
    api = pytest.importorskip("mypy.api")
    calls = ["run(epochs=1).scores", "run(epochz=1)", "run(epochs='1')", "run().scorez"]
    script = "import tfblm\n" + "".join(f"tfblm.{call}\n" for call in calls)
    monkeypatch.setenv("MYPYPATH", str(Path(tfblm.__file__).parents[1]))
    quick = ["--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]
    errors = [line for line in api.run([*quick, "-c", script])[0].splitlines() if "error:" in line]
    assert [line.split(":")[1] for line in errors] == ["3", "4", "5"]
    assert 'did you mean "epochs"' in errors[0]


RELEASED = {
    "compare": "seed",
    "curve": "encoder epochs grid latent layer out pooling precision probe runs seed "
    "size split test train-size",
    "embed": "all-layers encoder layer out overwrite pooling precision",
    "export": "encoder language max-words text no-text to vectors weights",
    "fetch": "catalogue to",
    "gender ablation": "articles controls dimensions epochs folds hidden language map min-count "
    "nouns out seed workers",
    "gender layers": "controls encoder epochs folds hidden input layer map max-nouns "
    "occurrences out precision seed",
    "gender nouns": "map",
    "gender transfer": "controls dictionary epochs folds hidden map nouns out seed vectors",
    "gender tune": "epochs folds hidden learning-rate map nouns out seed trials tuner vectors",
    "generate": "answers families language lexicon masked-lm out overwrite phenomenon "
    "problems seed type",
    "inspect": "",
    "pipeline": "input out scheduler seed set",
    "predict": "encoder",
    "report": "out overwrite",
    "run": "beta control controls encoder epochs grid kernel latent layer "
    "learning-rate loss out pooling precision probe runs seed split test "
    "train-size",
    "sentences": "out overwrite",
    "sweep": "encoder epochs grid latent layer out pooling precision probe runs seed "
    "split test train-size",
    "tune": "beta encoder epochs grid kernel latent layer learning-rate loss out "
    "pooling precision probe runs seed split test train-size trials tuner",
}


@pytest.mark.parametrize("name", RELEASED)
def test_every_released_flag_is_still_there(name):
    command = typer.main.get_command(make_app(name.split()))
    for word in name.split():
        command = command.commands[word]
    flags = {flag for one in command.params for flag in (*one.opts, *one.secondary_opts)}
    assert {f"--{flag}" for flag in ("json", *RELEASED[name].split())} <= flags
