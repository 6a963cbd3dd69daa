"""HTTP servers on loopback: a chart repository and a proxy."""

import base64
import contextlib
import re
import select
import shutil
import socket
import socketserver
import ssl
import threading
from dataclasses import dataclass
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from harness.certificates import Authority
from harness.cli import Cli

LOOPBACK = "127.0.0.1"
USERNAME, PASSWORD = "reader", "open:sesame"
LOGIN = ("--username", USERNAME, "--password", PASSWORD)
BASIC = "Basic " + base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()


class Background:
    """Serves on a free port until `stop`."""

    def __init__(self, server: socketserver.TCPServer) -> None:
        self._server = server
        self.port: int = server.socket.getsockname()[1]
        self.host = f"{LOOPBACK}:{self.port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self) -> None:
        self._server.shutdown()
        self._server.server_close()


@dataclass(frozen=True)
class Request:
    path: str
    authorization: str | None


class Repository(Background):
    """Serves a folder. With `tls` it speaks HTTPS, and with `mutual` it also demands a client certificate."""

    def __init__(self, folder: Path, cli: Cli, tls: Authority | None = None, mutual: bool = False) -> None:
        self.folder, self._cli = folder, cli
        # The Authorization header that every request must have.
        self.demands: str | None = None
        self.redirects: dict[str, str] = {}
        # Answers to give before any other.
        self.failures: list[HTTPStatus] = []
        self.requests: list[Request] = []
        folder.mkdir()
        server = ThreadingHTTPServer((LOOPBACK, 0), lambda *arguments: RepositoryHandler(self, *arguments))
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.server.certificate, tls.server.key)
            if mutual:
                context.load_verify_locations(tls.root.certificate)
                context.verify_mode = ssl.CERT_REQUIRED
            server.socket = context.wrap_socket(server.socket, server_side=True)
        super().__init__(server)
        self.url = f"{'https' if tls else 'http'}://{self.host}"

    def publish(self, *files: Path, url: str = "") -> None:
        """Adds files and indexes them. The index has relative links unless `url` says where the archives are."""
        for file in files:
            shutil.copy(file, self.folder)
        self._cli.helm("repo", "index", self.folder, f"--url={url}")

    def authorizations(self) -> set[str | None]:
        return {request.authorization for request in self.requests}


class RepositoryHandler(SimpleHTTPRequestHandler):
    def __init__(
        self, repository: Repository, client: socket.socket, address: object, server: socketserver.BaseServer
    ) -> None:
        self._repository = repository
        super().__init__(client, address, server, directory=repository.folder)

    def do_GET(self) -> None:
        repository = self._repository
        self.path = urlsplit(self.path).path  # A proxy passes on the whole URL.
        request = Request(self.path, self.headers["Authorization"])
        repository.requests.append(request)
        if repository.failures:
            self._answer(repository.failures.pop(0))
        elif repository.demands and request.authorization != repository.demands:
            self._answer(HTTPStatus.UNAUTHORIZED)
        elif location := repository.redirects.get(self.path):
            self._answer(HTTPStatus.FOUND, Location=location)
        else:
            super().do_GET()

    def _answer(self, status: HTTPStatus, **headers: str) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": "0"}).items():
            self.send_header(name, value)
        self.end_headers()


class Proxy(Background):
    """An HTTP and SOCKS5 proxy that leads to one server, whatever it is asked for."""

    def __init__(self, target: Background) -> None:
        # The first line of each request.
        self.requests: list[str] = []
        # Each login that was given, as `user:password`.
        self.logins: set[str] = set()
        self._target = target
        super().__init__(ThreadingHTTPServer((LOOPBACK, 0), self._relay))  # type: ignore[arg-type]
        self.url = f"http://{self.host}"

    def _relay(self, client: socket.socket, *_: object) -> None:
        with socket.create_connection((LOOPBACK, self._target.port)) as server, contextlib.suppress(ConnectionError):
            if client.recv(1, socket.MSG_PEEK) == b"\5":
                self._greet_socks(client)
            else:
                self._greet_http(client, server)
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (server if source is client else client).sendall(data)

    def _greet_http(self, client: socket.socket, server: socket.socket) -> None:
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := client.recv(1)):
            head += byte
        self.requests.append(head.decode().partition("\r\n")[0])
        if login := re.search(rb"(?i)proxy-authorization: Basic (\S+)", head):
            self.logins.add(base64.b64decode(login[1]).decode())
        if head.startswith(b"CONNECT"):
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            server.sendall(head)

    def _greet_socks(self, client: socket.socket) -> None:
        """Demands a login, and a host name that the client has not resolved."""

        def field(skipped: int) -> bytes:
            return client.recv(client.recv(skipped + 1, socket.MSG_WAITALL)[-1], socket.MSG_WAITALL)

        field(1)
        client.sendall(b"\5\2")
        self.logins.add(f"{field(1).decode()}:{field(0).decode()}")
        client.sendall(b"\1\0")
        self.requests.append(f"SOCKS {field(4).decode()}:{int.from_bytes(client.recv(2, socket.MSG_WAITALL))}")
        client.sendall(b"\5\0\0\1" + bytes(6))
