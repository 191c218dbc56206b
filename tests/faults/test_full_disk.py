"""A disk that fills, and a folder that can't be written."""

import shutil
from pathlib import Path

import pytest

from tests.faults.disks import contents, full_after, read_only
from tests.faults.inputs import COMMANDS
from tests.local_server import server  # noqa: F401
from tests.test_fetch import DATA, offer  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")


def error_of(outcome):
    assert (outcome.code, outcome.out) == (1, ""), outcome.err
    (line,) = (line for line in outcome.err.splitlines() if line.startswith("error: "))
    return line.replace(f"{Path.cwd()}/", "")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_full_disk_is_named_and_leaves_no_half_file(command, name):
    before = contents("cache")
    # Room for the logs of an epoch, and for no model, table or plot.
    with full_after(1200):
        outcome = command(name)
    # The ablation's first large file is its prepared corpus.
    assert error_of(outcome).startswith("error: cache" if name == "ablation" else "error: out")
    assert error_of(outcome).endswith(": File too large")
    assert before.items() <= contents("cache").items()
    cut = [file for file, content in contents(".").items() if len(content) == 1200]
    assert all("logs" in file.parts for file in cut), cut
    if name not in ("tune", "gender-tune", "pipeline", "export", "report"):
        assert not list(Path().glob("out*"))


@pytest.mark.parametrize("name", ["run", "gender-tune"])
def test_a_disk_with_no_room_for_the_logs(command, name):
    with full_after(30):
        assert error_of(command(name)).startswith("error: out")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_read_only_place_is_named(command, name):
    suffix = Path(COMMANDS[name].split()[-1]).suffix
    Path("frozen").mkdir()
    with read_only("frozen"):
        line = error_of(command(name, "--to" if name == "export" else "--out", f"frozen/x{suffix}"))
    assert line.startswith("error: frozen/x") and line.endswith(": Read-only file system")


def test_an_export_that_fails_leaves_the_earlier_version(command):
    assert command("export").code == 0
    before = contents("out")
    for size in (100, 20_000):
        with full_after(size):
            assert error_of(command("export")) == "error: out: no version was added: File too large"
        assert contents("out") == before


def test_a_download_goes_on_once_there_is_room(cli, offer, server):
    offer({"data.bin": DATA})
    line = ("fetch", "thing", "--catalogue", "sources.toml", "--json")
    with full_after(400_000):
        outcome = cli(*line)
    assert error_of(outcome).endswith("data.bin: File too large") and "to go on" in outcome.err
    assert Path(cli(*line).json["path"]).read_bytes() == DATA
    assert server.requests[-1] == ("/data.bin", "bytes=399999-")

    with read_only("cache"):
        assert cli(*line).json["cached"]
    shutil.rmtree("cache")
    with read_only("cache"):
        outcome = cli(*line)
    assert error_of(outcome).endswith("Read-only file system") and "--to" in outcome.err
