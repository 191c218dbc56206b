"""The benchmark command covers every command, and its recipes fit today's API."""

import inspect
import shlex

import pytest
import typer

import tfblm
from benchmarks.features import FEATURES
from benchmarks.inputs import SIZES
from benchmarks.processes import measure, python
from tfblm.cli.main import COMMANDS, make_app

NUMBERS = vars(SIZES["small"])


def test_every_command_is_timed_with_options_that_it_has():
    lines = [shlex.split(feature.command.format(**NUMBERS)) for feature in FEATURES.values()]
    for path in map(tuple, map(str.split, COMMANDS)):
        command = typer.main.get_command(make_app(list(path)))
        for name in path:
            command = command.commands[name]
        own = [words[len(path) :] for words in lines if tuple(words[: len(path)]) == path]
        assert own, path
        for words in own:
            command.make_context("tfblm", words)


@pytest.mark.parametrize("name", FEATURES)
def test_each_call_fits_its_function(name):
    function, _, arguments = FEATURES[name].call.format(**NUMBERS).partition("(")
    bound = eval(f"bind({arguments}", {"bind": inspect.signature(getattr(tfblm, function)).bind})
    assert bound.arguments


def test_a_failed_process_gives_no_figure():
    assert measure(python("print('done')")).output == "done\n"
    with pytest.raises(SystemExit, match="ZeroDivisionError"):
        measure(python("1 / 0"))
