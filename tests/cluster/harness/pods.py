"""Building pods, starting them, and reading what their workloads noted."""

import re
from pathlib import Path

from .api import api
from .lab import NODE
from .waiting import wait_for

WORKLOAD_LOGS = Path("/run/tmp/workloads")


def workload(*arguments):
    return ["/bin/workload", *map(str, arguments)]


def pre_stop(command):
    """The `lifecycle` of a container with an exec hook."""
    return {"preStop": {"exec": {"command": command}}}


def container(name, command, **fields):
    """`fields` are those of a Container, by their Kubernetes names."""
    return {
        "name": name,
        "image": "lab.local/busybox:1",
        "imagePullPolicy": "Never",
        "command": command,
        **fields,
        "env": [
            {"name": "POD_UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}},
            {"name": "WORKLOAD_LOG", "value": f"/workloads/$(POD_UID).{name}"},
            *fields.get("env", []),
        ],
        "volumeMounts": [{"name": "workloads", "mountPath": "/workloads"}, *fields.get("volumeMounts", [])],
    }


def pod(name, command=None, *, grace=30, namespace="default", metadata=None, spec=None, **container_fields):
    """A pod whose container `app` runs `command`. `metadata` and `spec` add or replace fields."""
    spec = spec or {}
    logs = {"name": "workloads", "hostPath": {"path": str(WORKLOAD_LOGS), "type": "DirectoryOrCreate"}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, **(metadata or {})},
        "spec": {
            "terminationGracePeriodSeconds": grace,
            "containers": [container("app", command or workload("clean"), **container_fields)],
            **spec,
            "volumes": [logs, *spec.get("volumes", [])],
        },
    }


def deaf(name, grace=2):
    return pod(name, workload("no-handler"), grace=grace)


def pretend_running(bound):
    """For a node without a kubelet."""
    running = {"name": "app", "image": "i", "imageID": "i", "ready": True, "restartCount": 0, "state": {"running": {}}}
    return api.patch(bound, {"status": {"phase": "Running", "containerStatuses": [running]}}, "status")


def start_pods(*manifests):
    """Creates the pods, and returns them once a deletion would be acted on at once."""
    return await_pods(*(api.create(manifest) for manifest in manifests))


def await_pods(*created):
    running = [wait_for(lambda: _ready(each), timeout=60 + 2 * len(created)) for each in created]
    _wait_for_idle_pod_workers()
    return running


def start_pod(*arguments, **options):
    return start_pods(pod(*arguments, **options))[0]


def wait_until_gone(*objects, timeout=60):
    for obj in objects:
        wait_for(lambda: not api.refresh(obj), f"{obj['kind']} {obj['metadata']['name']} to go", timeout)


def timestamps(pod, container="app"):
    """When the container's workloads last noted each event, in milliseconds of the boot clock."""
    log = WORKLOAD_LOGS / f"{pod['metadata']['uid']}.{container}"
    lines = log.read_text().splitlines() if log.exists() else []
    return {event: int(nanoseconds) / 1e6 for event, nanoseconds in map(str.split, lines)}


def _ready(pod):
    current = api.refresh(pod)
    assert current, f"pod {pod['metadata']['name']} is gone"
    conditions = {each["type"]: each["status"] for each in current["status"].get("conditions", [])}
    assert conditions.get("Ready") == "True", f"pod {pod['metadata']['name']} is not ready: {current['status']}"
    for each in current["spec"]["containers"]:
        if "/bin/workload" in " ".join(each.get("command", [])):
            assert "ready" in timestamps(current, each["name"]), f"{each['name']} is still setting up"
    return current


def _wait_for_idle_pod_workers():
    """After a sync, the kubelet does no more for a pod until it has listed the containers afresh."""
    def listings():
        metrics = api.request("GET", f"/api/v1/nodes/{NODE}/proxy/metrics")
        return int(re.search(r"^kubelet_pleg_relist_duration_seconds_count (\d+)", metrics, re.MULTILINE)[1])

    # The first to end may have begun before the sync.
    target = listings() + 2
    wait_for(lambda: listings() >= target, interval=0.25)
