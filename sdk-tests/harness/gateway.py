"""A proxy that can answer in the API server's place, and that hands out its own tokens through a credential plugin."""

import http.client
import io
import json
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import yaml

from harness.fault_proxy import FaultProxy

PLUGIN = """\
if [ -e "$0/complaint" ]; then cat "$0/complaint" >&2; exit 1; fi
cat "$0/credential"
"""


@dataclass(frozen=True)
class Answer:
    code: int
    body: str

    @staticmethod
    def status(code: int) -> "Answer":
        """A refusal in the API server's own form."""
        phrase = HTTPStatus(code).phrase
        status = {"kind": "Status", "code": code, "reason": phrase.replace(" ", ""), "message": phrase}
        return Answer(code, json.dumps(status))

    def makefile(self, *_: object) -> io.BytesIO:
        """Lets this stand in for the socket of an `HTTPResponse`."""
        return io.BytesIO(f"HTTP/1.1 {self.code} X\r\nContent-Length: {len(self.body)}\r\n\r\n{self.body}".encode())


# How a restarted server ends a watch that starts from before its time.
WATCH_EXPIRED = Answer(HTTPStatus.OK, f'{{"type": "ERROR", "object": {Answer.status(HTTPStatus.GONE).body}}}\n')


class Gateway(FaultProxy):
    def __init__(self, upstream: Path, folder: Path) -> None:
        folder.mkdir()
        super().__init__(upstream, folder / "kubeconfig")
        # Is given each request's path, and may return the answer to it.
        self.intercept: Callable[[str], Answer | None] = lambda _: None
        # The answers that the gateway has given by itself.
        self.answers: list[Answer] = []
        self._folder = folder
        self.expire_token()

        config = yaml.safe_load(self.kubeconfig.read_text())
        (entry,) = config["users"]
        self._real_token = entry["user"]["token"]
        plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", PLUGIN, str(folder)]}
        entry["user"] = {"exec": plugin | {"interactiveMode": "Never"}}
        self.kubeconfig.write_text(yaml.safe_dump(config))

    def expire_token(self) -> None:
        """Rejects the token in use. The plugin prints another."""
        token, draft = secrets.token_hex(8), self._folder / "draft"
        draft.write_text(json.dumps({"kind": "ExecCredential", "status": {"token": token}}))
        draft.replace(self._folder / "credential")
        self._token = token

    def break_plugin(self, complaint: str) -> None:
        (self._folder / "complaint").write_text(complaint)

    def mend_plugin(self) -> None:
        (self._folder / "complaint").unlink()

    def connect(self) -> http.client.HTTPSConnection:
        return Upstream(self, self._address, context=self._tls)

    def answer(self, path: str, headers: dict[str, str]) -> Answer | None:
        """Answers a request, or else puts the cluster's token into its headers."""
        is_signed_in = headers.pop("authorization", "") == f"Bearer {self._token}"
        headers["authorization"] = f"Bearer {self._real_token}"
        with self._lock:
            answer = self.intercept(path) if is_signed_in else Answer.status(HTTPStatus.UNAUTHORIZED)
            self.answers.extend([answer] if answer else [])
        return answer


class Upstream(http.client.HTTPSConnection):
    def __init__(self, gateway: Gateway, address: str, **options: Any) -> None:
        super().__init__(address, **options)
        self._gateway = gateway
        self._answer: Any = None

    def request(self, method: str, url: str, body: Any = None, headers: Mapping[str, Any] = {}, **_: Any) -> None:
        passed = {name.lower(): value for name, value in headers.items()}
        self._answer = self._gateway.answer(url, passed)
        if not self._answer:
            super().request(method, url, body, passed)

    def getresponse(self) -> http.client.HTTPResponse:
        if not self._answer:
            return super().getresponse()
        response = http.client.HTTPResponse(self._answer)
        response.begin()
        return response
