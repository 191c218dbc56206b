"""A local source for `tfblm fetch`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

_CATALOGUE = """
[problems]
about = "Generated problems"
licence = "Apache-2.0"
credit = "tfblm"
files = [{{ url = "http://127.0.0.1:{port}/download.tar.gz" }}]
"""


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments: object) -> None:
        """Requests are not part of the tables."""


@contextmanager
def serving(folder: Path) -> Iterator[None]:
    """Serve the folder, and put a catalogue of it there."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=str(folder))) as server:
        catalogue = _CATALOGUE.format(port=server.server_port)
        (folder / "catalogue.toml").write_text(catalogue, encoding="utf-8")
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
