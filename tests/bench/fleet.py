"""A large cluster as the API server holds it: Nodes without kubelets, their Pods, and what agents write of them."""

import contextlib
import os
import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from harness import api, component, lab, node
from harness.colocation import bare_node, companion, seconds_ago
from harness.quotas import elastic_quota

from .rows import Json

T = TypeVar("T")
NAMESPACES = 20


def in_parallel(make: Callable[[T], Json], items: Iterable[T]) -> list[Json]:
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(make, items))


def kubernetes(program: str, *flags: str) -> contextlib.AbstractContextManager[subprocess.Popen[bytes]]:
    started: contextlib.AbstractContextManager[subprocess.Popen[bytes]] = node.process(
        program, f"--kubeconfig={lab.LAB}/admin.kubeconfig", "--leader-elect=false", *flags,
        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return started


def collector() -> contextlib.AbstractContextManager[subprocess.Popen[bytes]]:
    return kubernetes("kube-controller-manager", "--secure-port=0", "--controllers=garbage-collector-controller")


def prepare() -> None:
    """The lab's controller manager would find these Nodes dead, and set about their Pods."""
    component("kube-controller-manager").kill()
    component("kube-scheduler").kill()
    for name in (f"team-{i}" for i in range(NAMESPACES)):
        api.create({"kind": "Namespace", "metadata": {"name": name}})
        api.create({"kind": "ServiceAccount", "metadata": {"name": "default", "namespace": name}})
        api.create(elastic_quota(name, name, "1000", "100000"))


def _container(name: str, application: str, port: int) -> Json:
    probe = {"httpGet": {"path": "/healthz", "port": port}, "periodSeconds": 10}
    settings = ("LOG_LEVEL", "DATABASE_URL", "CACHE_URL", "OTEL_EXPORTER_OTLP_ENDPOINT", "FEATURE_FLAGS", "REGION")
    return {
        "name": name, "image": f"registry.example.com/{application}/{name}:1.42.0",
        "args": [f"--listen=:{port}", f"--config=/etc/{name}/config.yaml"],
        "ports": [{"name": name, "containerPort": port}],
        "env": [{"name": key, "value": f"{key.lower()}.{application}.example.com"} for key in settings],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"cpu": "1", "memory": "512Mi"}},
        "livenessProbe": probe, "readinessProbe": probe,
        "lifecycle": {"preStop": {"exec": {"command": ["sleep", "5"]}}},
        "volumeMounts": [{"name": "config", "mountPath": f"/etc/{name}"}, {"name": "scratch", "mountPath": "/tmp"}],
    }


def _replica_set(serial: int) -> Json:
    """Only so that its Pods have an owner, and the collector does not take them for garbage."""
    labels = {"app.kubernetes.io/name": f"service-{serial}"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app"}]}}
    return {"kind": "ReplicaSet", "spec": {"selector": {"matchLabels": labels}, "template": template},
            "metadata": {"name": f"service-{serial}-{os.urandom(5).hex()}", "namespace": f"team-{serial % NAMESPACES}"}}


def _pod(replica_set: Json, serial: int, node_name: str) -> Json:
    """A replica of a Deployment, with a proxy beside it."""
    application, _, revision = replica_set["name"].rpartition("-")
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": replica_set["name"], "uid": replica_set["uid"],
             "controller": True}
    return {
        "kind": "Pod",
        "metadata": {
            "name": f"{application}-{revision}-{serial:05x}", "namespace": replica_set["namespace"],
            "labels": {"app.kubernetes.io/name": application, "app.kubernetes.io/instance": f"{application}-production",
                       "app.kubernetes.io/version": "1.42.0", "app.kubernetes.io/managed-by": "Helm",
                       "pod-template-hash": revision},
            "annotations": {"prometheus.io/scrape": "true", "checksum/config": revision * 6},
            "ownerReferences": [owner]},
        "spec": {"nodeName": node_name,
                 "containers": [_container("app", application, 8080), _container("proxy", application, 15001)],
                 "volumes": [{"name": "config", "configMap": {"name": application}},
                             {"name": "scratch", "emptyDir": {}}]},
    }


def add_node(serial: int, pods: int) -> Json:
    """With the Lease that its kubelet would make. Returns the Node's and its Pods' identities, as `node` and `pods`."""
    name = f"node-{serial:05}"
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
              "topology.kubernetes.io/zone": f"zone-{serial % 3}", "node.kubernetes.io/instance-type": "large"}
    made = api.create(bare_node(name, labels=labels))
    owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": made["metadata"]["uid"]}
    api.create({"kind": "Lease", "metadata": {"name": name, "namespace": "kube-node-lease", "ownerReferences": [owner]},
                "spec": {"holderIdentity": name, "leaseDurationSeconds": 40}})
    replica_set = api.create(_replica_set(serial))["metadata"]
    created = (api.create(_pod(replica_set, i, name))["metadata"] for i in range(pods))
    return {"node": {"name": name, "uid": owner["uid"]},
            "pods": [{key: each[key] for key in ("namespace", "name", "uid")} for each in created]}


def play_agent(added: Json) -> Json:
    """Writes the heartbeat and the usage report of a Node from `add_node`."""
    def usage(cpu: str, memory: str) -> Json:
        return {"resources": {"cpu": cpu, "memory": memory}}

    name = added["node"]["name"]
    api.apply({"apiVersion": "ebbtrace.io/v1alpha1", "kind": "NodeTracer", "metadata": {"name": name},
               "spec": {"node": added["node"]},
               "status": {"heartbeatAt": seconds_ago(0), "sampledPods": [each["uid"] for each in added["pods"]]}})
    entries = [{"name": each["name"], "namespace": each["namespace"], "priority": "koord-prod", "qos": "LS",
                "podUsage": usage("120m", "200Mi"), "extensions": {"ebbtrace.io/pod-uid": each["uid"]}}
               for each in added["pods"]]
    totals = {"nodeUsage": usage("6", "10Gi"), "systemUsage": usage("2", "4Gi")}
    api.patch(companion("NodeMetric", name),
              {"status": {"updateTime": seconds_ago(0), "nodeMetric": totals, "podsMetric": entries}}, "status")
    return added
