"""Making the fits that a store lacks, in this process or on the workers of a Dask scheduler."""

import logging
import os
import pickle
import threading
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from tfblm.errors import InputError
from tfblm.evaluation.predictions import Predictions
from tfblm.evaluation.spec import RELEASE, Spec
from tfblm.evaluation.store import Store
from tfblm.evaluation.vectors import Vectors, encode_together
from tfblm.io.files import cache_folder
from tfblm.io.progress import ProgressBar
from tfblm.results.base import Fits

Item = TypeVar("Item")

CONNECT_SECONDS = 10
# Fits share compiled probes and Keras's random state, so threads would change each other's results.
_ONE_JOB_A_PROCESS = threading.Lock()
_log = logging.getLogger(__name__)


class Evaluator(AbstractContextManager["Evaluator"]):
    """Evaluates specs against the store in `root`, and counts their fits.

    Args:
        root: The folder that keeps the fits. A spec's logs and weights lie within it.
        scheduler: A Dask scheduler's address, or None to work in this process.
    """

    def __init__(self, root: Path, scheduler: str | None = None) -> None:
        self.store = Store(root)
        self.ran: set[str] = set()
        self.client = _connect(scheduler) if scheduler else None

    def __exit__(self, *error: object) -> None:
        self.store.forget_tables()
        if self.client:
            self.client.close()

    def count(self, keys: set[str]) -> Fits:
        return Fits(ran=len(keys & self.ran), cached=len(keys - self.ran))

    def evaluate(self, specs: Sequence[Spec]) -> Predictions:
        """Make the fits that the store lacks, keep each as it ends, and give all their scores.

        A control that fails stops no other fit. Its error is raised once they have ended.
        """
        for spec, error in self.complete(specs).items():
            error.add_note(f"The control {spec.system} failed. Repeat without it for the rest.")
            raise error
        return Predictions.collect(specs, self.store)

    def complete(self, specs: Sequence[Spec]) -> dict[Spec, Exception]:
        """Make what is missing. Gives the errors of the optional fits that failed."""
        missing = [spec for spec in specs if self.store.lacks(spec)]
        sources = dict.fromkeys(v for spec in missing if not spec.optional for v in spec.sources)
        if len(sources) > 1 or self.client:  # A lone table is made in one pass as it is.
            self.encode(sources)
        failed = {}
        job = partial(_complete, Store(self.store.root) if self.client else self.store)
        cost = sum(spec.cost for spec in missing)
        bar = ProgressBar(desc="Fits", total=cost, unit=" GFLOP", disable=not cost)
        with bar, closing(self._map(job, missing)) as outcomes:
            for spec, outcome in outcomes:
                if spec.cost:
                    bar.update(spec.cost)
                if isinstance(outcome, Exception):
                    failed[spec] = outcome
                elif outcome:
                    self.ran.add(spec.key)
        return failed

    def encode(self, sources: Iterable[Vectors]) -> None:
        encode_together(sources, self._spread if self.client else None)

    def _spread(self, job: Callable[[Item], object], shards: Sequence[Item]) -> None:
        list(self._map(job, shards))

    def _map(self, job: Callable[[Item], object], items: Sequence[Item]) -> Any:
        """Each item and its outcome, as they end."""
        if self.client and items:
            return _map_on_dask(self.client, self.store.root, job, items)
        return ((item, _alone(job, item)) for item in items)


def _complete(store: Store, spec: Spec) -> bool | Exception:
    try:
        return store.complete(spec)
    except Exception as error:
        if not spec.optional or isinstance(error, OSError):
            raise
        traceback.clear_frames(error.__traceback__)  # They hold its tables.
        return error


def _alone(job: Callable[[Item], object], item: Item) -> object:
    with _ONE_JOB_A_PROCESS:
        return job(item)


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install 'tfblm[dask]'") from None
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None


def _map_on_dask(
    client: Any, root: Path, job: Callable[[Item], object], items: Sequence[Item]
) -> Iterator[tuple[Item, object]]:
    """Dask gives a dead worker's items to another, which finds in the store what was finished."""
    import cloudpickle
    from distributed import KilledWorker, as_completed

    if not client.nthreads():
        _log.info("Waiting for a worker to join the scheduler")
    # The items share their data, so they travel as one, once to each worker.
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of a large graph.
        work = client.submit(bytes, cloudpickle.dumps((job, items)), pure=False)
    run = partial(_on_worker, RELEASE, root, cache_folder().absolute())
    # In the order given, a worker meets one probe's fits in a row and compiles once.
    waiting = {
        client.submit(run, work, n, priority=-n, pure=False): item for n, item in enumerate(items)
    }
    try:
        for done, future in enumerate(as_completed(list(waiting), loop=client.loop), 1):
            yield waiting[future], future.result()
            _log.info("Finished %d of %d on the cluster", done, len(items))
    except KilledWorker as error:
        raise OSError(f"a fit keeps killing its workers; is memory short? {error}") from None
    finally:
        client.cancel(list(waiting))


_unpacked = lru_cache(maxsize=1)(pickle.loads)


def _on_worker(release: str, root: Path, cache: Path, work: bytes, number: int) -> object:
    if release != RELEASE:
        raise InputError(f"a worker has tfblm {RELEASE}, and this is {release}; install the same")
    if not root.is_dir():
        raise InputError("a worker can't see this folder; use a disk that all share", root)
    with _ONE_JOB_A_PROCESS:
        os.environ["TFBLM_CACHE"] = str(cache)
        job, items = _unpacked(work)
        return job(items[number])
