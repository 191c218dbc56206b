"""Keeping every core busy while a network runs batch after batch."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Batch = TypeVar("Batch")
Result = TypeVar("Result")


def two_at_once(run: Callable[[Batch], Result], batches: Iterable[Batch]) -> Iterator[Result]:
    """As `map`. With the next batch running, no core waits during a step that only one can do."""
    with ThreadPoolExecutor(2) as pool:
        running = []
        for batch in batches:
            running.append(pool.submit(run, batch))
            if len(running) == 2:
                yield running.pop(0).result()
        yield from (last.result() for last in running)
