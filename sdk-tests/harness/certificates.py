"""A private certificate authority, made with `openssl`."""

import ssl
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# Go exempts loopback addresses from proxies, but not this name, which leads nowhere else either.
PROXIED_HOST = "api.corp.localhost"
SERVER_NAMES = f"subjectAltName=IP:127.0.0.1,DNS:{PROXIED_HOST}"
BIT_STRING, UTC_TIME, SEQUENCE = 0x03, 0x17, 0x30


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path


class Authority:
    """Has signed one certificate for servers on loopback, and one for clients."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.root = self.issue("root", "basicConstraints=critical,CA:TRUE")
        leaf = "basicConstraints=critical,CA:FALSE"
        self.server = self.issue("server", leaf, SERVER_NAMES, issuer=self.root)
        self.client = self.issue("client", leaf, "extendedKeyUsage=clientAuth", issuer=self.root)

    def issue(self, name: str, *extensions: str, issuer: Identity | None = None) -> Identity:
        identity = Identity(self._folder / f"{name}.crt", self._folder / f"{name}.key")
        command: list[str | Path] = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
        command += ["-subj", f"/CN={name}", "-out", identity.certificate, "-keyout", identity.key]
        if issuer:
            command += ["-CA", issuer.certificate, "-CAkey", issuer.key]
        for extension in extensions:
            command += ["-addext", extension]
        subprocess.run(command, check=True, capture_output=True)
        return identity

    def as_version_1(self, identity: Identity) -> Identity:
        """Drops the version and the extensions. Recent versions of `openssl` cannot issue such a certificate."""
        return self._sign_again("v1", identity, lambda fields: fields[1:7])

    def as_expired(self, identity: Identity) -> Identity:
        validity = _encode(SEQUENCE, _encode(UTC_TIME, b"000101000000Z") + _encode(UTC_TIME, b"010101000000Z"))
        return self._sign_again("expired", identity, lambda fields: [*fields[:4], validity, *fields[5:]])

    def _sign_again(self, name: str, identity: Identity, edit: Callable[[list[bytes]], list[bytes]]) -> Identity:
        body, algorithm, _ = _elements(ssl.PEM_cert_to_DER_cert(identity.certificate.read_text()))
        body = _encode(SEQUENCE, b"".join(edit(_elements(body))))
        command = ["openssl", "dgst", "-sha256", "-sign", str(self.root.key)]
        signature = subprocess.run(command, input=body, check=True, capture_output=True).stdout
        path = identity.certificate.with_stem(f"{name}-{identity.certificate.stem}")
        certificate = _encode(SEQUENCE, body + algorithm + _encode(BIT_STRING, b"\0" + signature))
        path.write_text(ssl.DER_cert_to_PEM_cert(certificate))
        return Identity(path, identity.key)


def _encode(tag: int, content: bytes) -> bytes:
    size = len(content).to_bytes(1 if len(content) < 256 else 2)
    return bytes([tag]) + (size if len(content) < 128 else bytes([128 + len(size)]) + size) + content


def _bounds(der: bytes) -> tuple[int, int]:
    """Where the content of the first DER element starts and ends."""
    start = 2 + max(der[1] - 128, 0)
    return start, start + (int.from_bytes(der[2:start]) or der[1])


def _elements(sequence: bytes) -> list[bytes]:
    rest, elements = sequence[_bounds(sequence)[0] :], []
    while rest:
        end = _bounds(rest)[1]
        elements.append(rest[:end])
        rest = rest[end:]
    return elements
