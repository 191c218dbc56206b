"""Where steps run: in this process, or on the workers of a Dask scheduler."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from tfblm.errors import InputError
from tfblm.io.files import cache_folder
from tfblm.pipeline.artifacts import Step, Store
from tfblm.pipeline.options import at

Executor = Callable[[Store, Sequence[Step]], None]
"""Runs steps that come inputs first. An input that is not among them is finished."""

_CONNECT_SECONDS = 10
# Keras has one random state a process, so threads would change each other's results.
_ONE_STEP_A_PROCESS = threading.Lock()


@contextmanager
def executor(scheduler: str | None) -> Iterator[Executor]:
    if scheduler is None:
        yield _run_here
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install 'tfblm[dask]'") from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        yield partial(_run_on_dask, client)


def _run_here(store: Store, steps: Sequence[Step]) -> None:
    for step in steps:
        _say("Running", step)
        with at(step.label):
            store.make(step)


def _run_on_dask(client: Any, store: Store, steps: Sequence[Step]) -> None:
    """Dask gives a dead worker's steps to another, which passes over those that are finished."""
    from distributed import KilledWorker, as_completed

    if steps and not client.nthreads():
        print("Waiting for a worker to join the scheduler", file=sys.stderr)
    futures: dict[str, Any] = {}
    for place, step in enumerate(steps):
        futures[step.key] = client.submit(
            partial(_run_on_worker, store, cache_folder().resolve(), step),
            *(futures[source.key] for source in step.inputs if source.key in futures),
            # In the order given, a worker meets one study's runs in a row and compiles once.
            priority=-place,
            pure=False,
        )
    step_of = dict(zip(futures.values(), steps, strict=True))
    for future in as_completed(list(step_of), loop=client.loop):
        try:
            future.result()
        except KilledWorker as error:
            raise OSError(f"a step keeps killing its workers; is memory short? {error}") from None
        _say("Finished", step_of[future])


def _run_on_worker(store: Store, cache: Path, step: Step, *_inputs: None) -> None:
    if not store.exists:
        raise InputError("a worker can't see this folder; use a disk that all share", store.root)
    with _ONE_STEP_A_PROCESS, at(step.label):
        os.environ["TFBLM_CACHE"] = str(cache)
        store.make(step)


def _say(what: str, step: Step) -> None:
    print(f"{what} {step.key}: {step.label}", file=sys.stderr)
