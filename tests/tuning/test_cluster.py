"""A chief and its workers, as threads that talk over 127.0.0.1."""

import socket
import threading
from concurrent.futures import Future
from dataclasses import replace

import pytest

from tests.tuning.bowl import Bowl, Killed, outcome
from tfblm.errors import InputError
from tfblm.results.base import Fits
from tfblm.tuning.cluster import Role, find_role


@pytest.fixture
def start(monkeypatch):
    """Run a function as the tuner of this name, and give a function that waits for its result."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("KERASTUNER_ORACLE_IP", "127.0.0.1")
    monkeypatch.setenv("KERASTUNER_ORACLE_PORT", str(port))
    monkeypatch.setenv("KERASTUNER_TUNER_ID", "chief")
    address, names = find_role().address, threading.local()
    monkeypatch.setattr(
        "tfblm.tuning.search.find_role",
        lambda: Role(names.name, address) if hasattr(names, "name") else Role(),
    )

    def call(name, function, *arguments):
        future = Future()

        def run():
            names.name = name
            try:
                future.set_result(function(*arguments))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return lambda: future.result(timeout=120)

    return call


class Together(Bowl):
    """Its first trial ends only once all the other workers are in theirs."""

    def __init__(self, barrier):
        super().__init__()
        self.barrier = barrier

    def scored(self):
        if len(self.fitted) == 1:
            self.barrier.wait(timeout=60)


@pytest.mark.parametrize("tuner", ["grid", "random"])
def test_workers_share_the_trials_and_the_result_is_the_local_one(start, tuner):
    barrier, chief = threading.Barrier(3), Bowl()
    workers = [Together(barrier) for _ in range(3)]
    waits = [start(f"tuner{i}", worker.search, tuner) for i, worker in enumerate(workers)]
    result = start("chief", chief.search, tuner)()
    assert outcome(result) == outcome(Bowl().search(tuner, out="local"))
    assert sum(wait().trials for wait in waits) == sum(len(w.fitted) for w in workers) == 10
    assert not chief.fitted and chief.tested and not any(worker.tested for worker in workers)
    assert start("late", Bowl().search, tuner)() == replace(result, fits=Fits(0, 10))


def test_a_stranger_is_turned_away_and_a_killed_worker_resumes(start):
    chief, resumed = start("chief", Bowl().search, "hyperband"), Bowl()
    with pytest.raises(Killed):
        start("tuner0", Bowl(die_after=3).search, "hyperband")()
    with pytest.raises(InputError, match="runs another search"):
        start("tuner1", Bowl().search, "hyperband", None, "elsewhere")()
    with pytest.raises(InputError, match="is the port taken"):
        start("chief", Bowl().search, "grid", None, "second")()
    start("tuner0", resumed.search, "hyperband")()
    assert outcome(chief()) == outcome(Bowl().search("hyperband", out="local"))
    assert len(resumed.fitted) == chief().trials - 3


def test_half_set_variables_and_a_missing_folder_are_named(monkeypatch):
    monkeypatch.setenv("KERASTUNER_ORACLE_IP", "127.0.0.1")
    with pytest.raises(InputError, match="needs KERASTUNER_TUNER_ID"):
        Bowl().search()
    monkeypatch.setenv("KERASTUNER_ORACLE_PORT", "8000")
    monkeypatch.setenv("KERASTUNER_TUNER_ID", "tuner0")
    with pytest.raises(InputError, match="need one --out"):
        Bowl().search(out=None)
