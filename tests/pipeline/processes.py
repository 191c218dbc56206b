"""Processes that are sent a signal at a chosen moment of their work."""

import asyncio
import multiprocessing
import os
import random
import signal
import threading
import time
from pathlib import Path

# Forked from one process with the libraries loaded, since importing them takes most of the time.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["keras", "transformers.models.auto.tokenization_auto", "transformers.models.bert"]
)


def start(job, *arguments, dying_in, by=signal.SIGKILL):
    """`dying_in` is a progress bar's label, which such bar and its count. One process dies."""
    place = os.getcwd(), os.environ["TFBLM_CACHE"]  # noqa: PTH109
    process = _CONTEXT.Process(target=_run, args=(place, dying_in, by, job, arguments))
    process.start()
    return process


def pipeline(definition):
    import tfblm

    tfblm.run_pipeline(definition, out="out")


def worker(address):
    from distributed import Worker

    async def serve():
        local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
        async with Worker(address, nthreads=1, **local) as server:
            await server.finished()

    def draw():
        """As Dask's own threads do, but often enough to be sure to meet a probe being seeded."""
        while True:
            time.sleep(0.002 + random.random() / 1000)

    threading.Thread(target=draw, daemon=True).start()
    # A worker has neither the client's working folder nor its environment.
    os.chdir(os.environ.pop("TFBLM_CACHE"))
    asyncio.run(serve())


def _run(place, dying_in, by, job, arguments):
    from tfblm.io.progress import ProgressBar

    folder, os.environ["TFBLM_CACHE"] = place
    os.chdir(folder)
    label, which, after = dying_in
    token, update, bars = Path(folder, f"killed in {label}"), ProgressBar.update, []

    def fatal_update(bar, n=1):
        if bar.desc.startswith(label) and not bar.n:
            bars.append(bar)
        if len(bars) == which and bar.n >= after and not token.exists():
            token.touch()
            os.kill(os.getpid(), by)
        return update(bar, n)

    ProgressBar.update = fatal_update
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    job(*arguments)
