"""A loopback web server that stands in for a dataset's home, and can misbehave."""

import hashlib
import json
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

from kgc_core.data import catalogue
from kgc_core.data.download import RemoteFile

FILES = {
    "train.txt": b"Q1\tP1\tQ2\n" + b"".join(b"Q%d\tP1\tQ1\n" % i for i in range(3, 9000)),
    "valid.txt": b"Q2\tP1\tQ3\n",
    "test.txt": b"Q3\tP1\tQ2\n",
    "relations.json": json.dumps({"P1": {"label": "knows"}}).encode(),
}
NAMES = b'{"Q1": {"label": "Ada"}}'
NAMES_BLOB_ID = "63bf3be63aa489eaf62519eb4a93bfa69318846d"  # from `git hash-object`


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:]
        fault = self.server.faults_once.pop(name, None) or self.server.faults.get(name)
        self.server.asked.append(name)
        content = FILES.get(name, NAMES)
        self.send_response(404 if fault == "missing" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"cut": content[:1000], "corrupt": content[::-1]}.get(fault, content))

    def log_message(self, *_):
        pass


@contextmanager
def serving_codex(monkeypatch):
    """Makes `codex-s` a small graph that comes from a server on this machine."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.faults, server.faults_once, server.asked = {}, {}, []

    def remote(name, checksum):
        return RemoteFile(
            f"codex-s/{name}", f"http://127.0.0.1:{server.server_port}/{name}", checksum
        )

    source = replace(
        catalogue.SOURCES["codex-s"],
        files=tuple(remote(name, hashlib.sha256(data).hexdigest()) for name, data in FILES.items()),
        extras=(remote("entities.json", NAMES_BLOB_ID),),
    )
    monkeypatch.setitem(catalogue.SOURCES, "codex-s", source)
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
    monkeypatch.delenv("KGC_DATA_MIRROR")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    with server:
        yield server
        server.shutdown()
