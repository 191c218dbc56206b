"""keras-tuner's chief and worker mode, set by its environment variables and over its protocol."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from tfblm.errors import InputError

_VARIABLES = ("KERASTUNER_TUNER_ID", "KERASTUNER_ORACLE_IP", "KERASTUNER_ORACLE_PORT")
POLL = 0.2
_WAIT_SECONDS = 3600


@dataclass(frozen=True)
class Role:
    """`address` is the chief's, or None for a search in one process."""

    name: str = "tuner0"
    address: str | None = None

    @property
    def is_worker(self) -> bool:
        return self.address is not None and "chief" not in self.name


def find_role() -> Role:
    name, host, port = (os.environ.get(variable) for variable in _VARIABLES)
    if host is None:
        return Role()
    if not (name and host and port and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"chief and worker mode needs {', '.join(_VARIABLES)} (1 to 65535)")
    return Role(name, f"{host}:{port}")


@contextmanager
def served(oracle: Any, address: str) -> Iterator[None]:
    """Let workers run every trial; then go on telling them to stop, until the block ends.

    keras-tuner's own server shares its port with any other chief, and sleeps 20 s at the end.
    """
    import grpc

    from tfblm.tuning.oracles import add_servicer

    server = grpc.server(ThreadPoolExecutor(1), options=[("grpc.so_reuseport", 0)])
    servicer = add_servicer(oracle, server)
    try:
        server.add_insecure_port(address)
    except RuntimeError:
        raise InputError(f"the chief can't listen on {address}; is the port taken?") from None
    server.start()
    try:
        while not servicer.stop_triggered or oracle.ongoing_trials:
            time.sleep(POLL)
        yield
        # For a worker that saw the search unfinished a moment ago, and is about to call.
        time.sleep(5 * POLL)
    finally:
        server.stop(grace=1).wait()


@contextmanager
def connected(oracle: Any, address: str, is_over: Callable[[], bool]) -> Iterator[Any]:
    """A stand-in for the chief's oracle, once the chief answers or the search is over."""
    import grpc

    from tfblm.tuning.oracles import remote_oracle

    deadline = time.monotonic() + _WAIT_SECONDS
    while not is_over():
        with grpc.insecure_channel(address) as channel, suppress(grpc.FutureTimeoutError):
            grpc.channel_ready_future(channel).result(timeout=1)
            break
        if time.monotonic() > deadline:
            raise ConnectionError(f"no chief answered at {address} in {_WAIT_SECONDS} s")
    try:
        yield remote_oracle(oracle)
    except grpc.RpcError:
        raise ConnectionError(f"lost the chief at {address}; start it, then this worker") from None
