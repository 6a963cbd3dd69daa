"""Small charts written by the tests that use them, and the objects to put in them."""

import functools
import itertools
import math
import shlex
from collections.abc import Mapping
from pathlib import Path

import yaml

from harness.kube import Object

IMAGE = "local/busybox:1"

# A workload is ready once this file exists.
READY_FILE = "/tmp/ready"
IDLE = "exec sleep 86400"
SERVE = f"touch {READY_FILE}; {IDLE}"


class Charts:
    def __init__(self, folder: Path) -> None:
        self._folders = (folder / f"chart-{serial}" for serial in itertools.count(1))

    def __call__(
        self,
        *templates: Object | str,
        values: Object | None = None,
        files: Mapping[str, Object | str] | None = None,
        version: str = "1.0.0",
    ) -> Path:
        """Writes a chart named `app` to a new folder.

        A template is text or an object, whose strings may hold actions. `files` adds others by their path.
        """
        folder = next(self._folders)
        contents: dict[str, Object | str] = {
            "Chart.yaml": {"apiVersion": "v2", "name": "app", "version": version},
            "values.yaml": values or {},
            **{f"templates/{index}.yaml": template for index, template in enumerate(templates)},
            **(files or {}),
        }
        for path, content in contents.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else yaml.safe_dump(content, width=math.inf, sort_keys=False)
            (folder / path).write_text(text)
        return folder


class Journal:
    """A folder that pods share with the test: they note what they did, and wait for what the test allows."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()
        (folder / "entries").touch()

    def note(self, entry: str) -> str:
        """A shell command that adds an entry."""
        return f"echo {shlex.quote(entry)} >>/journal/entries"

    def entries(self) -> list[str]:
        return (self.folder / "entries").read_text().splitlines()

    def wait_for(self, gate: str) -> str:
        """A shell command that blocks until the test opens the gate."""
        return f"until [ -e /journal/{shlex.quote(gate)} ]; do sleep 0.2; done"

    def open(self, gate: str) -> None:
        (self.folder / gate).touch()


def manifest(api_version: str, kind: str, name: str, **fields: object) -> Object:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def annotated(target: Object, annotations: Mapping[str, str]) -> Object:
    metadata = target["metadata"]
    return target | {"metadata": metadata | {"annotations": {**metadata.get("annotations", {}), **annotations}}}


def hook(events: str, target: Object, *, weight: int | None = None, delete: str | None = None) -> Object:
    annotations = {"helm.sh/hook": events, "helm.sh/hook-weight": weight, "helm.sh/hook-delete-policy": delete}
    return annotated(target, {key: str(value) for key, value in annotations.items() if value is not None})


def config_map(name: str, /, **data: str) -> Object:
    return manifest("v1", "ConfigMap", name, data=data)


def secret(name: str, /, **data: str) -> Object:
    return manifest("v1", "Secret", name, stringData=data)


def claim(name: str) -> Object:
    """A claim that no volume will serve, and that is not awaited."""
    spec = {"storageClassName": "", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    return annotated(manifest("v1", "PersistentVolumeClaim", name, spec=spec), {"davit.dev/skip-await": "true"})


def service(name: str, port: int = 7000, **spec: object) -> Object:
    """A Service for the workload of the same name."""
    return manifest("v1", "Service", name, spec={"selector": {"app": name}, "ports": [{"port": port}], **spec})


def pod_spec(run: str, journal: Journal | None, **container: object) -> Object:
    main = {"name": "main", "image": IMAGE, "command": ["sh", "-c", run], **container}
    spec: Object = {"terminationGracePeriodSeconds": 1, "containers": [main]}
    if journal:
        main["volumeMounts"] = [{"name": "journal", "mountPath": "/journal"}]
        spec["volumes"] = [{"name": "journal", "hostPath": {"path": str(journal.folder)}}]
    return spec


def workload(
    kind: str,
    name: str,
    run: str = SERVE,
    *,
    journal: Journal | None = None,
    probe: str = f"test -e {READY_FILE}",
    image: str = IMAGE,
    **spec: object,
) -> Object:
    """A Deployment, StatefulSet or DaemonSet that runs a shell script."""
    readiness = {"exec": {"command": ["sh", "-c", probe]}, "periodSeconds": 1, "timeoutSeconds": 5}
    pods = pod_spec(run, journal, image=image, readinessProbe=readiness)
    template = {"metadata": {"labels": {"app": name}}, "spec": pods}
    return manifest(
        "apps/v1", kind, name, spec={"selector": {"matchLabels": {"app": name}}, "template": template, **spec}
    )


deployment = functools.partial(workload, "Deployment")
stateful_set = functools.partial(workload, "StatefulSet")
daemon_set = functools.partial(workload, "DaemonSet")


def job(
    name: str, run: str = "true", *, journal: Journal | None = None, account: str = "default", **spec: object
) -> Object:
    """A Job that gets one try."""
    pods = pod_spec(run, journal) | {"restartPolicy": "Never", "serviceAccountName": account}
    return manifest("batch/v1", "Job", name, spec={"backoffLimit": 0, "template": {"spec": pods}, **spec})


def pod(name: str, run: str = "true", *, journal: Journal | None = None) -> Object:
    """A Pod that runs once."""
    return manifest("v1", "Pod", name, spec=pod_spec(run, journal) | {"restartPolicy": "Never"})


def crd(group: str, kind: str, **field_types: str) -> Object:
    """A namespaced kind at version v1, whose spec has the given fields."""
    plural = f"{kind.lower()}s"
    spec = {"type": "object", "properties": {field: {"type": type_} for field, type_ in field_types.items()}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    definition = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=definition)


def gated(target: Object) -> Object:
    """An object that is ready only once `Kube.release` has been called for it."""
    return annotated(target, {"davit.dev/wait-for": "jsonpath={.metadata.labels.gate}=open"})


def finalized(target: Object) -> Object:
    """An object whose deletion lasts until `Kube.finalize` is called for it."""
    return target | {"metadata": target["metadata"] | {"finalizers": ["example.com/cleanup"]}}
