"""A file server on 127.0.0.1 that can misbehave in the ways that real ones do."""

import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.redirects = {}
        self.requests = []
        self.sent = 0
        self.cut_after = None
        self.framing = "length"
        self.honours_range = self.honours_if_range = self.gives_etag = True
        self.delay = 0


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers.get("Range")))
        self.close_connection = True
        time.sleep(server.delay)
        if self.path in server.redirects:
            return self.begin(302, {"Location": server.redirects[self.path], "Content-Length": 0})
        if self.path not in server.files:
            return self.send_error(404)
        body = server.files[self.path]
        etag = f'"{hashlib.sha256(body).hexdigest()}"'
        status, headers = 200, {"ETag": etag} if server.gives_etag else {}
        unchanged = self.headers.get("If-Range", etag) == etag or not server.honours_if_range
        if self.headers.get("Range") and server.honours_range and unchanged:
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            if start >= len(body):
                return self.send_error(416)
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
            status, body = 206, body[start:]
        if server.framing == "length":
            headers["Content-Length"] = len(body)
        elif server.framing == "chunked":
            headers["Transfer-Encoding"] = "chunked"
            body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
        self.begin(status, headers)
        server.sent += len(body[: server.cut_after])
        return self.wfile.write(body[: server.cut_after])

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in (headers | {"Connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server() as running:
        threading.Thread(target=running.serve_forever, args=(0.005,), daemon=True).start()
        yield running
        running.shutdown()
