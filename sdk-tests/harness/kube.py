"""The cluster as kubectl sees it, from one test's namespace."""

import base64
import json
import subprocess
from collections.abc import Mapping
from typing import Any

Object = dict[str, Any]


class Kube:
    """Objects are named as for kubectl: `deployment/web`."""

    def __init__(self, namespace: str, env: Mapping[str, str]) -> None:
        self.namespace, self._env = namespace, env

    def __call__(self, *arguments: str, stdin: str = "") -> str:
        command = ["kubectl", "--namespace", self.namespace, *arguments]
        done = subprocess.run(command, input=stdin, env=self._env, capture_output=True, text=True)
        assert done.returncode == 0, f"{command} failed: {done.stderr}"
        return done.stdout

    def in_namespace(self, namespace: str) -> "Kube":
        return Kube(namespace, self._env)

    def unique(self, name: str) -> str:
        """A name for a cluster-scoped object or an API group that no other test uses."""
        return f"{name}-{self.namespace}"

    def find(self, name: str) -> Object | None:
        found: Object | None = json.loads(self("get", name, "--output=json", "--ignore-not-found") or "null")
        return found

    def get(self, name: str) -> Object:
        found = self.find(name)
        assert found, f"{name} does not exist"
        return found

    def all(self, kinds: str) -> list[Object]:
        """The objects of some comma-separated kinds."""
        items: list[Object] = json.loads(self("get", kinds, "--output=json"))["items"]
        return items

    def uids(self, *names: str) -> dict[str, str]:
        return {name: self.get(name)["metadata"]["uid"] for name in names}

    def secret(self, name: str) -> dict[str, str]:
        return {key: base64.b64decode(data).decode() for key, data in self.get(f"secret/{name}")["data"].items()}

    def create(self, manifest: Object) -> None:
        self("create", "--filename=-", stdin=json.dumps(manifest))

    def patch(self, name: str, patch: Object) -> None:
        self("patch", name, "--type=merge", "--patch", json.dumps(patch))

    def names(self, kinds: str) -> set[str]:
        """The names of the objects of some comma-separated kinds, without those that every namespace has."""
        return {found["metadata"]["name"] for found in self.all(kinds)} - {"default", "kube-root-ca.crt"}

    def release(self, name: str) -> None:
        """Makes a `gated` object ready."""
        self("label", name, "gate=open")

    def is_deleting(self, name: str) -> bool:
        return "deletionTimestamp" in (self.find(name) or {}).get("metadata", {})

    def living(self, name: str) -> str | None:
        """The UID of an object that exists and is not being deleted."""
        metadata = (self.find(name) or {}).get("metadata", {})
        return None if "deletionTimestamp" in metadata else metadata.get("uid")

    def finalize(self, name: str) -> None:
        """Does an operator's part in deleting a `finalized` object."""
        self.patch(name, {"metadata": {"finalizers": None}})

    def refusal(self, manifest: Object) -> str:
        """Why the server would not create an object, or the empty string."""
        try:
            self("create", "--filename=-", "--dry-run=server", stdin=json.dumps(manifest))
        except AssertionError as refused:
            return str(refused)
        return ""

    def set_status(self, name: str, status: Object) -> None:
        """Replaces the status, as a controller would."""
        patch = [{"op": "add", "path": "/status", "value": status}]
        self("patch", name, "--subresource=status", "--type=json", "--patch", json.dumps(patch))
