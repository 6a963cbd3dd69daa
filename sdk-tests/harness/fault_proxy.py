"""A proxy between davit and the test cluster, which can strike at any of davit's writes."""

import base64
import contextlib
import http.client
import json
import socket
import ssl
import struct
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import yaml

from harness.kube import Object
from harness.web import LOOPBACK, Background

# "before" the server gets a write, or "after" it has carried the write out but before davit has the answer.
Moment = Literal["before", "after"]


@dataclass(frozen=True)
class Write:
    """A request that changes the cluster, other than the renewal of a Lease."""

    method: str
    path: str
    body: bytes

    def __str__(self) -> str:
        return f"{self.method} {'/'.join(self.path.split('/')[-2:])}"


# Is asked at both moments of each write. If it returns true, the write's connection is reset there.
Trap = Callable[[Write, Moment], bool]


class Server(ThreadingHTTPServer):
    request_queue_size = 128


class FaultProxy(Background):
    """Speaks plain HTTP on loopback to whoever uses `kubeconfig`, and passes their token on."""

    def __init__(self, upstream: Path, kubeconfig: Path) -> None:
        self.trap: Trap | None = None
        # Is told the path of each dry run, before the server gets it.
        self.on_dry_run: Callable[[str], None] = lambda _: None
        # How often each Job was created, by name.
        self.jobs: Counter[str] = Counter()
        # The path of each request, in order.
        self.requests: list[str] = []
        self._connections: set[socket.socket] = set()
        self._is_cut = False
        self._lock = threading.RLock()

        config = yaml.safe_load(upstream.read_text())
        (entry,), (user,) = config["clusters"], config["users"]
        self._token: str = user["user"]["token"]
        self._address = urlsplit(entry["cluster"]["server"]).netloc
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.load_verify_locations(
            cadata=base64.b64decode(entry["cluster"]["certificate-authority-data"]).decode()
        )
        super().__init__(Server((LOOPBACK, 0), lambda *arguments: Relay(self, *arguments)))
        entry["cluster"] = {"server": f"http://{self.host}"}
        kubeconfig.write_text(yaml.safe_dump(config))
        self.kubeconfig = kubeconfig

    def cut(self) -> None:
        """Resets every connection, and each new one until `mend`."""
        with self._lock:
            self._is_cut = True
            for connection in self._connections:
                reset(connection)

    def mend(self) -> None:
        with self._lock:
            self._is_cut = False

    def stop(self) -> None:
        self.cut()
        super().stop()

    def admit(self, connection: socket.socket) -> bool:
        with self._lock:
            self._connections.add(connection)
            return not self._is_cut

    def dismiss(self, connection: socket.socket) -> None:
        with self._lock:
            self._connections.discard(connection)
            reset(connection)

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(self._address, context=self._tls)

    def ask(self, path: str, patch: Object | None = None) -> Object | None:
        """The test's own read or merge patch, which no fault touches. It costs far less than a run of kubectl."""
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/merge-patch+json"}
        with contextlib.closing(self.connect()) as connection:
            connection.request("PATCH" if patch else "GET", path, json.dumps(patch) if patch else None, headers)
            answer = connection.getresponse()
            found: Object = json.load(answer)
        assert answer.status in (HTTPStatus.OK, HTTPStatus.NOT_FOUND), found
        return found if answer.status == HTTPStatus.OK else None

    def strikes(self, write: Write, moment: Moment) -> bool:
        with self._lock:
            return self._is_cut or (self.trap is not None and self.trap(write, moment))

    def note(self, write: Write, status: int) -> None:
        if status == HTTPStatus.CREATED and "/jobs" in write.path:
            with self._lock:
                self.jobs[json.loads(write.body)["metadata"]["name"]] += 1


def reset(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.shutdown(socket.SHUT_RDWR)


class Relay(BaseHTTPRequestHandler):
    """One of davit's connections, and its counterpart to the API server."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, proxy: FaultProxy, *arguments: Any) -> None:
        self._proxy, self._upstream = proxy, proxy.connect()
        super().__init__(*arguments)

    def handle(self) -> None:
        with contextlib.closing(self._upstream), contextlib.suppress(OSError, http.client.HTTPException):
            if self._proxy.admit(self.connection):
                super().handle()
        self._proxy.dismiss(self.connection)

    def log_message(self, *_: Any) -> None:
        pass

    def _relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self._proxy.requests.append(self.path)
        if "dryRun" in self.path:
            self._proxy.on_dry_run(self.path)
        write = self._as_write(body)
        self._spring(write, "before")
        self._upstream.request(
            self.command, self.path, body or None, dict(self.headers) | {"host": self._upstream.host}
        )
        answer = self._upstream.getresponse()
        if write:
            self._proxy.note(write, answer.status)
        self._spring(write, "after")

        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() not in ("content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        # Piece by piece, since a watch has no end.
        while piece := answer.read1(65536):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        answer.close()
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _relay

    def _as_write(self, body: bytes) -> Write | None:
        url = urlsplit(self.path)
        is_renewal = self.command == "PATCH" and "/leases/" in url.path and b"renewTime" in body
        if self.command == "GET" or "dryRun" in url.query or is_renewal:
            return None
        return Write(self.command, url.path, body)

    def _spring(self, write: Write | None, moment: Moment) -> None:
        if write and self._proxy.strikes(write, moment):
            raise ConnectionResetError
