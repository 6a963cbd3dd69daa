"""A real OCI registry on loopback, and the token service that it can trust."""

import base64
import contextlib
import json
import re
import secrets
import socket
import socketserver
import ssl
import subprocess
import time
import urllib.request
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Literal
from urllib.parse import parse_qs, urlsplit

import yaml

from harness.certificates import Authority
from harness.cli import Cli
from harness.kube import Object
from harness.process import Process
from harness.web import BASIC, LOGIN, LOOPBACK, USERNAME, Background

PROGRAM = "docker-registry"
PASSWORD_BCRYPT = "$2a$10$hdFG2saAk1mndnfoAnNWl.z3Oh55J/6T51NQXyxMlW.r/uMQlMI2y"
IDENTITY_TOKEN = "an-identity-token"
SERVICE = "test-registry"

type Access = Literal["open", "basic", "token"]


class Registry:
    """Keeps charts under `url`. It speaks HTTPS if `tls` is true; `flags` are those that a client needs to connect."""

    def __init__(self, folder: Path, cli: Cli, authority: Authority, access: Access, tls: bool) -> None:
        self._folder, self._cli, self._stack = folder, cli, contextlib.ExitStack()
        folder.mkdir()
        self.tokens = TokenService(authority)
        self._stack.callback(self.tokens.stop)
        config = folder / "config.yaml"
        config.write_text(yaml.safe_dump(self._config(authority, access, tls)))
        process = self._stack.enter_context(Process([PROGRAM, "serve", str(config)], folder, cli.env, folder / "log"))
        listening = process.wait_until(lambda: re.search(r"listening on ([\d.:]+)", process.output), "it listened")
        self.host = listening[1]
        self.url = f"oci://{self.host}/charts"
        self.flags = ("--ca-file", str(authority.root.certificate)) if tls else ("--plain-http",)

    def push(self, archive: Path) -> str:
        """Pushes a chart, with the provenance file beside it if any. Returns the digest of its manifest."""
        output = self._cli.helm("push", archive, self.url, *self.flags, *LOGIN).output
        return output.partition("Digest: ")[2].split()[0]

    def add_index(self, name: str, tag: str, digest: str) -> None:
        """Points the tag at an image index that holds one manifest."""
        kind = "application/vnd.oci.image.{}.v1+json"
        size = self.blob(digest.removeprefix("sha256:")).stat().st_size
        manifests = [{"mediaType": kind.format("manifest"), "digest": digest, "size": size}]
        index = json.dumps({"schemaVersion": 2, "mediaType": kind.format("index"), "manifests": manifests})
        headers = {"Content-Type": kind.format("index"), "Authorization": BASIC}
        url = f"http://{self.host}/v2/charts/{name}/manifests/{tag}"
        request = urllib.request.Request(url, index.encode(), headers, method="PUT")
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()

    def blob(self, sha256: str) -> Path:
        """The file in which the registry keeps some content."""
        return self._folder / f"docker/registry/v2/blobs/sha256/{sha256[:2]}/{sha256}/data"

    def stop(self) -> None:
        self._stack.close()

    def _config(self, authority: Authority, access: Access, tls: bool) -> Object:
        http: Object = {"addr": f"{LOOPBACK}:0"}
        config: Object = {"version": 0.1, "storage": {"filesystem": {"rootdirectory": str(self._folder)}}, "http": http}
        if tls:
            http["tls"] = {"certificate": str(authority.server.certificate), "key": str(authority.server.key)}
        if access == "basic":
            passwords = self._folder / "htpasswd"
            passwords.write_text(f"{USERNAME}:{PASSWORD_BCRYPT}\n")
            config["auth"] = {"htpasswd": {"realm": SERVICE, "path": str(passwords)}}
        elif access == "token":
            realm, roots = f"http://{self.tokens.host}/token", str(authority.root.certificate)
            config["auth"] = {"token": {"realm": realm, "service": SERVICE, "issuer": SERVICE, "rootcertbundle": roots}}
        return config


class TokenService(Background):
    """Trades the password or the identity token for a bearer token, as the services of public registries do."""

    def __init__(self, authority: Authority) -> None:
        self._signer = authority.root
        # Whether a client needs no credentials to get a token.
        self.public = False
        super().__init__(ThreadingHTTPServer((LOOPBACK, 0), lambda *arguments: TokenHandler(self, *arguments)))

    def issue(self, scopes: str = "repository:charts/app:pull") -> str:
        """A new JSON Web Token for some space-separated scopes."""
        access = [
            {"type": kind, "name": name, "actions": actions.split(",")}
            for kind, name, actions in (scope.split(":") for scope in scopes.split())
        ]
        certificate = ssl.PEM_cert_to_DER_cert(self._signer.certificate.read_text())
        header = {"typ": "JWT", "alg": "RS256", "x5c": [base64.b64encode(certificate).decode()]}
        claims = {"iss": SERVICE, "aud": SERVICE, "exp": int(time.time()) + 3600, "jti": secrets.token_hex()}
        text = b".".join(base64url(json.dumps(part).encode()) for part in (header, claims | {"access": access}))
        signature = subprocess.check_output(["openssl", "dgst", "-sha256", "-sign", self._signer.key], input=text)
        return (text + b"." + base64url(signature)).decode()


class TokenHandler(BaseHTTPRequestHandler):
    def __init__(
        self, service: TokenService, client: socket.socket, address: object, server: socketserver.BaseServer
    ) -> None:
        self._service = service
        super().__init__(client, address, server)

    def do_GET(self) -> None:
        allowed = self._service.public or self.headers["Authorization"] == BASIC
        self._answer(allowed, parse_qs(urlsplit(self.path).query), "token")

    def do_POST(self) -> None:
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        allowed = form.get("grant_type") == ["refresh_token"] and form.get("refresh_token") == [IDENTITY_TOKEN]
        self._answer(allowed, form, "access_token")

    def _answer(self, allowed: bool, parameters: dict[str, list[str]], field: str) -> None:
        if not allowed or parameters.get("service") != [SERVICE]:
            self.send_error(HTTPStatus.UNAUTHORIZED)
            return
        self.send_response(HTTPStatus.OK)
        self.end_headers()
        self.wfile.write(json.dumps({field: self._service.issue(" ".join(parameters.get("scope", [])))}).encode())


def base64url(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")
