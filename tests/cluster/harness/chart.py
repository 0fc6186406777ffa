"""The Helm chart, rendered or installed."""

import contextlib
import json
import os
from pathlib import Path

import yaml

from .api import api
from .commands import helm, kubectl, run
from .lab import REPO
from .node import find
from .waiting import PATIENCE, wait_for

CHART = REPO / "deploy/chart"
NAMESPACE = "ebb-system"
IN_NAMESPACE = ["--namespace", NAMESPACE]
# The agent's state folder: the same path in its pod and on the node, and so the place for a capture.
STATE = Path("/var/lib/ebbtrace")
POD_LOGS = Path("/var/log/pods")
POD_LOGS_OF_NODE_B = Path("/run/tmp/var-log/node-b/pods")
RBAC_KINDS = {"ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"}

# Held open, so that they outlast their pods.
_logs = {}


def render(values=None):
    text = helm("template", "ebbtrace", CHART, *IN_NAMESPACE, "--values=-", input=json.dumps(values or {}))
    return [obj for obj in yaml.safe_load_all(text) if obj]


def grant(account, values):
    """Creates one of the chart's service accounts with the permissions it has under `values`."""
    objects = [obj for obj in render(values) if obj["kind"] in RBAC_KINDS and obj["metadata"]["name"] == account]
    for namespace in {obj["metadata"].get("namespace", NAMESPACE) for obj in objects}:
        api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    for obj in objects:
        api.apply(obj)
    for role in (obj for obj in objects if "rules" in obj):
        rule = role["rules"][-1]
        wait_for(lambda: may(account, rule["verbs"][0], rule["resources"][0], rule["apiGroups"][0],
                             role["metadata"].get("namespace"), rule.get("resourceNames", [None])[0]))


def may(account, verb, resource, group="", namespace=None, name=None):
    resource, _, subresource = resource.partition("/")
    attributes = {"verb": verb, "group": group, "resource": resource, "subresource": subresource,
                  "namespace": namespace, "name": name}
    review = {"user": f"system:serviceaccount:{NAMESPACE}:{account}", "resourceAttributes": attributes}
    return api.create({"kind": "SubjectAccessReview", "metadata": {}, "spec": review})["status"]["allowed"]


def deploy(*agent_flags, **values):
    """Installs or upgrades, and waits for the pods. Needs the fixture `installable`."""
    values["agent"] = {"extraArgs": agent_flags, **values.get("agent", {})}
    helm("upgrade", "--install", "ebbtrace", CHART, "--create-namespace", "--values=-", *IN_NAMESPACE,
         input=json.dumps(values))
    await_rollout()


def await_rollout():
    for workload in kubectl("get", "daemonsets,deployments", "--output=name", *IN_NAMESPACE).split():
        kubectl("rollout", "status", workload, f"--timeout={100 * PATIENCE}s", *IN_NAMESPACE)
    _open_logs()


def uninstall():
    helm("uninstall", "ebbtrace", "--ignore-not-found", *IN_NAMESPACE)
    kubectl("delete", "daemonset/ebb-controller", "--ignore-not-found", *IN_NAMESPACE)
    wait_for(lambda: api.list("Pod", NAMESPACE) == [], "ebbtrace's pods to go", timeout=60)


@contextlib.contextmanager
def installation(*agent_flags, **values):
    try:
        deploy(*agent_flags, **values)
        yield
    finally:
        uninstall()


def run_controller_as_daemon():
    """The Deployment's pod, under an owner that a drain spares: a lab has no other node for it to move to."""
    spec = api.get("Deployment", "ebb-controller", NAMESPACE)["spec"]
    api.create({"apiVersion": "apps/v1", "kind": "DaemonSet",
                "metadata": {"name": "ebb-controller", "namespace": NAMESPACE},
                "spec": {"selector": spec["selector"], "template": spec["template"]}})
    await_rollout()


def pods_of(component):
    return api.list("Pod", NAMESPACE, labelSelector=f"app.kubernetes.io/component={component}")


def logs():
    """Of each container that has run, read on the node, since the kubelet may be what a test has stopped."""
    _open_logs()
    for file in _logs.values():
        file.seek(0)
    # The runtime puts a time, a stream and a tag before each line.
    return {f"{path.parts[-3].split('_')[1]} {path.name}": "".join(line.split(" ", 3)[-1] for line in file)
            for path, file in _logs.items()}


def _open_logs():
    paths = {path for folder in (POD_LOGS, POD_LOGS_OF_NODE_B) for path in find(folder, f"{NAMESPACE}_*/*/*.log")}
    for path in paths - set(_logs):
        with contextlib.suppress(FileNotFoundError):
            _logs[path] = path.open(errors="replace")


def build_image(archive):
    """Writes the archive that `./run image` would write, from the programs under test."""
    run("/usr/bin/python3", REPO / "deploy/image/build.py", os.environ.get("EBB_BIN", REPO / "build/bin"), archive)


def import_image(archive):
    """Puts the image on every node."""
    run(REPO / "tests/lab/import", archive)
