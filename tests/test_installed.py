"""tfblm as users install it: outside the checkout, from a wheel and from a git URL.

The dependencies are this environment's, so nothing is downloaded.
"""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from tfblm.evaluation.spec import RELEASE

ROOT = Path(__file__).resolve().parents[1]
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")

_COMMANDS = """
import sys
from importlib.machinery import PathFinder

class NoExtras(PathFinder):
    @classmethod
    def find_spec(cls, name, *rest):
        if name not in ("torch", "jax", "distributed", "bs4"):
            return super().find_spec(name, *rest)

sys.meta_path[sys.meta_path.index(PathFinder)] = NoExtras
import tfblm.cli.main
assert tfblm.__file__.startswith(sys.argv[1]), tfblm.__file__
for line in sys.argv[2:]:
    tfblm.cli.main.make_app(line.split())(line.split(), standalone_mode=False)
"""


def call(*arguments, **options):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


def files(folder):
    found = (f for f in folder.rglob("*") if f.is_file() and "__pycache__" not in f.parts)
    return {file.relative_to(folder): file.read_bytes() for file in found}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree, since building leaves files beside the source."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("tfblm", "pipelines"):
        shutil.copytree(ROOT / name, folder / name)
    for name in (".gitignore", "LICENSE", "README.md", "pyproject.toml", "setup.cfg"):
        shutil.copy(ROOT / name, folder)
    author = ("-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false")
    for step in (["init"], ["add", "."], ["commit", "-m", "Source"]):
        call("git", *author, *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def installed(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    call(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, source)
    (wheel,) = folder.glob("*.whl")
    for route, package in (("wheel", wheel), ("git", f"git+{source.as_uri()}")):
        call(*PIP, "install", *OFFLINE, "--no-compile", "--target", folder / route, package)
    return folder


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_every_file_of_the_package_is_installed(source, installed, route):
    ready = {"pipelines" / name: data for name, data in files(source / "pipelines").items()}
    found = files(installed / route / "tfblm")
    assert found.keys() == (files(source / "tfblm") | ready).keys() and Path("py.typed") in found
    assert found == files(source / "tfblm") | ready
    environment = os.environ | {"PYTHONPATH": str(installed / route)}
    assert "pipeline" in call(installed / route / "bin/tfblm", "--help", env=environment).stdout


def test_the_release_that_folders_record_is_the_wheels(installed):
    (package,) = metadata.distributions(path=[str(installed / "wheel")])
    assert package.version == RELEASE


def test_run_and_the_quickstart_work_from_the_installed_files(installed, small_bert):
    """One route stands for both, whose files are the same."""
    run = f"run --encoder {small_bert} --probe ffnn --runs 1 --epochs 1 --train-size 100 --json"
    changes = f"encoder={small_bert} layer=1 probe=ffnn runs=1 epochs=1"
    quickstart = "pipeline quickstart --json --set " + changes.replace(" ", " --set ")
    site = installed / "git"
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TRANSFORMERS")}
    environment["PYTHONPATH"] = str(site)
    done = call(sys.executable, "-c", _COMMANDS, site, run, quickstart, env=environment)
    ran, piped = map(json.loads, done.stdout.splitlines())
    assert "PyTorch" not in done.stderr
    assert Path(ran["run"], "weights/run-1.keras").is_file()
    assert piped["studies"][0]["push"]["threshold"] == 0.3 and piped["steps"]["cached"] == 0


def test_what_is_imported_is_what_is_declared(source, installed):
    def plain(name):
        return re.match(r"[\w.-]+", name)[0].lower().replace("_", "-")

    modules = set()
    for file in (source / "tfblm").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if hasattr(node, "module") else [a.name for a in node.names]
                modules |= {name.partition(".")[0] for name in names}
    # tensorflow-text is used if it is there, and protobuf is TensorFlow's to pin.
    modules -= {*sys.stdlib_module_names, "tfblm", "tensorflow_text", "google"}
    makers = metadata.packages_distributions()
    imported = {plain(makers[module][0]) for module in modules}

    (package,) = metadata.distributions(path=[str(installed / "wheel")])
    declared = {plain(line) for line in package.requires if not re.search("dev|bench", line)}
    # These are imported by tensorflow-hub and transformers, which don't ask for them.
    assert imported == declared - {"setuptools", "sacremoses", "sentencepiece"}
