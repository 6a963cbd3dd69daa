"""A node that runs nothing: its pods turn ready at once, and those that run to completion succeed.

It also binds claims and gives addresses to load balancers and ingresses, as a cloud would.
It talks to `kubectl proxy` inside the cluster's network namespace.
"""

import itertools
import json
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from typing import Any

Object = dict[str, Any]

API = "http://127.0.0.1:8001"
NODE_IP = "10.250.0.1"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def call(method: str, path: str, body: Object) -> None:
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    request = urllib.request.Request(API + path, json.dumps(body).encode(), {"Content-Type": kind}, method=method)
    try:
        DIRECT.open(request).read()
    except urllib.error.HTTPError as error:
        print(method, path, error.code, error.read()[:300], flush=True)


def watch(prefix: str, plural: str, handle: Callable[[Object, str], None]) -> None:
    # A watch that is opened while the API server starts can miss events. Each new one begins with all objects, so
    # the first ones are short.
    for turn in itertools.count():
        seconds = 2 if turn < 10 else 600
        try:
            for line in DIRECT.open(f"{API}{prefix}/{plural}?watch=1&resourceVersion=0&timeoutSeconds={seconds}"):
                event = json.loads(line)
                if event["type"] in ("ADDED", "MODIFIED"):
                    meta = event["object"]["metadata"]
                    handle(event["object"], f"{prefix}/namespaces/{meta['namespace']}/{plural}/{meta['name']}")
        except OSError as error:
            print(plural, error, flush=True)
            time.sleep(0.5)


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def container_status(container: Object, finished: bool) -> Object:
    ended = {"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": now(), "finishedAt": now()}}
    return {
        "name": container["name"],
        "image": container["image"],
        "imageID": "",
        "restartCount": 0,
        "ready": not finished,
        "started": not finished,
        "state": ended if finished else {"running": {"startedAt": now()}},
    }


def pod_status(pod: Object) -> Object:
    spec, serial = pod["spec"], int(pod["metadata"]["resourceVersion"])
    finished = spec["restartPolicy"] != "Always"
    address = NODE_IP if spec.get("hostNetwork") else f"10.244.{serial // 250 % 250}.{serial % 250 + 1}"
    ready = str(not finished)
    conditions = {"PodScheduled": "True", "Initialized": "True", "ContainersReady": ready, "Ready": ready}
    return {
        "phase": "Succeeded" if finished else "Running",
        "startTime": now(),
        "hostIP": NODE_IP,
        "podIP": address,
        "podIPs": [{"ip": address}],
        "conditions": [{"type": kind, "status": met, "lastTransitionTime": now()} for kind, met in conditions.items()],
        "initContainerStatuses": [
            container_status(container, container.get("restartPolicy") != "Always")
            for container in spec.get("initContainers", [])
        ],
        "containerStatuses": [container_status(container, finished) for container in spec["containers"]],
    }


def run_pod(pod: Object, path: str) -> None:
    if pod["metadata"].get("deletionTimestamp"):
        if pod["metadata"].get("deletionGracePeriodSeconds"):
            call("DELETE", path, {"gracePeriodSeconds": 0})
    elif pod["spec"].get("nodeName") and pod["status"]["phase"] == "Pending":
        call("PATCH", path + "/status", {"status": pod_status(pod)})


def bind_claim(claim: Object, _path: str) -> None:
    spec, meta = claim["spec"], claim["metadata"]
    if spec.get("volumeName") or meta.get("deletionTimestamp"):
        return
    volume = {
        "capacity": spec["resources"]["requests"],
        "accessModes": spec["accessModes"],
        "hostPath": {"path": "/tmp"},
        "storageClassName": spec.get("storageClassName", ""),
        "claimRef": {"namespace": meta["namespace"], "name": meta["name"], "uid": meta["uid"]},
    }
    call("POST", "/api/v1/persistentvolumes", {"metadata": {"name": "pv-" + meta["uid"]}, "spec": volume})


def give_address(exposed: Object, path: str) -> None:
    wants_address = exposed["kind"] == "Ingress" or exposed["spec"].get("type") == "LoadBalancer"
    if wants_address and not exposed["status"].get("loadBalancer"):
        call("PATCH", path + "/status", {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}})


def wait_for_proxy() -> None:
    while True:
        try:
            DIRECT.open(f"{API}/version").read()
            return
        except OSError:
            time.sleep(0.2)


def main() -> None:
    wait_for_proxy()
    for watched in [
        ("/api/v1", "pods", run_pod),
        ("/api/v1", "persistentvolumeclaims", bind_claim),
        ("/api/v1", "services", give_address),
        ("/apis/networking.k8s.io/v1", "ingresses", give_address),
    ]:
        threading.Thread(target=watch, args=watched, daemon=True).start()

    room = {"cpu": "1000", "memory": "4Ti", "ephemeral-storage": "100Ti", "pods": "10000"}
    labels = {"kubernetes.io/hostname": "node", "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
    call("POST", "/api/v1/nodes", {"metadata": {"name": "node", "labels": labels}})
    while True:
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": now()}
        status = {"capacity": room, "allocatable": room, "conditions": [ready]}
        call("PATCH", "/api/v1/nodes/node/status", {"status": status})
        time.sleep(10)


if __name__ == "__main__":
    main()
