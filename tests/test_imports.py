"""Imports go one way."""

import ast
from pathlib import Path

import pytest

import tfblm

ROOT = Path(tfblm.__file__).parent
PLUMBING = {path.stem for path in ROOT.glob("*.py")}


def imported(package):
    """The parts of tfblm that this package's files import, and the libraries."""
    names = set()
    for file in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    paths = [name.split(".") for name in names]
    ours = {path[1] for path in paths if path[0] == "tfblm" and len(path) > 1}
    return ours - {package}, {path[0] for path in paths}


def test_probes_need_only_keras():
    ours, libraries = imported("probes")
    assert ours <= {"errors"}
    assert "keras" in libraries and "tensorflow" not in libraries


@pytest.mark.parametrize(("package", "may"), [("encoders", {"fetch"}), ("training", {"probes"})])
def test_the_lower_layers_know_of_no_study(package, may):
    assert imported(package)[0] <= PLUMBING | may


def test_nothing_imports_the_command_line():
    for package in (path.parent.name for path in ROOT.glob("*/__init__.py")):
        assert "cli" not in imported(package)[0], package
