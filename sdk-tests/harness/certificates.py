"""A private certificate authority, made with `openssl`."""

import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path


class Authority:
    """Has signed one certificate for servers on loopback, and one for clients."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.root = self._issue("root", "basicConstraints=critical,CA:TRUE")
        leaf = "basicConstraints=critical,CA:FALSE"
        self.server = self._issue("server", leaf, "subjectAltName=IP:127.0.0.1", issuer=self.root)
        self.client = self._issue("client", leaf, "extendedKeyUsage=clientAuth", issuer=self.root)

    def _issue(self, name: str, *extensions: str, issuer: Identity | None = None) -> Identity:
        identity = Identity(self._folder / f"{name}.crt", self._folder / f"{name}.key")
        command: list[str | Path] = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
        command += ["-subj", f"/CN={name}", "-out", identity.certificate, "-keyout", identity.key]
        if issuer:
            command += ["-CA", issuer.certificate, "-CAkey", issuer.key]
        for extension in extensions:
            command += ["-addext", extension]
        subprocess.run(command, check=True, capture_output=True)
        return identity
