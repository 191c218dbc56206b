"""Progress on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def progress(label: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """Yield a function that moves a bar on by so many units. A step under a second shows none."""
    # A log file gets a line now and then, not ten a second.
    interval = 0.2 if sys.stderr.isatty() else 15
    with tqdm(desc=label, total=total, unit=f" {unit}", delay=1, mininterval=interval) as bar:
        yield bar.update
