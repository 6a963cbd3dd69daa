"""A stand-in for an API server that holds no release, and for its OIDC issuer."""

import base64
import json
import ssl
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from harness.certificates import Identity
from harness.web import LOOPBACK, Background

SECRETS = {"name": "secrets", "kind": "Secret", "namespaced": True, "verbs": ["get", "list"]}
PAGES = {
    "/version": {"major": "1", "minor": "34", "gitVersion": "v1.34.0"},
    "/api": {"kind": "APIVersions", "versions": ["v1"]},
    "/apis": {"kind": "APIGroupList", "groups": []},
    "/api/v1": {"kind": "APIResourceList", "groupVersion": "v1", "resources": [SECRETS]},
    "/api/v1/namespaces/default/secrets": {"kind": "SecretList", "apiVersion": "v1", "metadata": {}, "items": []},
}


def id_token(expiry: int) -> str:
    claims = base64.urlsafe_b64encode(json.dumps({"exp": expiry}).encode()).decode().rstrip("=")
    return f"e30.{claims}.x"


class StandIn(Background):
    """With `client_ca` it demands a client certificate. It takes each refresh token once."""

    def __init__(self, identity: Identity, client_ca: Path | None = None) -> None:
        self.id_token = id_token(int(time.time()) + 3600)
        # The Authorization headers of the requests to the API.
        self.authorizations: set[str | None] = set()
        # The form of each request for a token, with its Authorization header under `login`.
        self.renewals: list[dict[str, str]] = []
        self.before_renewal: Callable[[], object] = lambda: None
        server = ThreadingHTTPServer((LOOPBACK, 0), lambda *arguments: Handler(self, *arguments))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(identity.certificate, identity.key)
        if client_ca:
            context.load_verify_locations(client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
        server.socket = context.wrap_socket(server.socket, server_side=True)
        super().__init__(server)
        self.url = f"https://{self.host}"


class Handler(BaseHTTPRequestHandler):
    def __init__(self, stand_in: StandIn, *arguments: Any) -> None:
        self._stand_in = stand_in
        super().__init__(*arguments)

    def do_GET(self) -> None:
        path = urlsplit(self.path).path
        if path == "/.well-known/openid-configuration":
            return self._answer(200, {"token_endpoint": f"{self._stand_in.url}/token"})
        self._stand_in.authorizations.add(self.headers["Authorization"])
        if path in PAGES:
            return self._answer(200, PAGES[path])
        return self._answer(404, {"kind": "Status", "reason": "NotFound", "code": 404, "details": {"name": "x"}})

    def do_POST(self) -> None:
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        given, renewals = form["refresh_token"], self._stand_in.renewals
        is_spent = any(earlier["refresh_token"] == given for earlier in renewals)
        renewals.append(form | {"login": self.headers.get("Authorization", "")})
        self._stand_in.before_renewal()
        if is_spent:
            return self._answer(400, {"error": "invalid_grant", "error_description": f"{given} is spent"})
        return self._answer(200, {"id_token": self._stand_in.id_token, "refresh_token": f"{given}-next"})

    def _answer(self, code: int, content: object) -> None:
        body = json.dumps(content).encode()
        self.send_response(code)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)
