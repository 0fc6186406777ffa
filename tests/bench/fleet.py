"""A large cluster as the API server holds it: Nodes without kubelets, their Pods, and what agents write of them."""

import contextlib
import http.client
import json
import os
import subprocess
import threading
import uuid
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from harness import api, component, lab, node
from harness.colocation import bare_node, companion, seconds_ago
from harness.quotas import elastic_quota

from .rows import Json

T = TypeVar("T")
NAMESPACES = 20
MODEL = 99999
ETCD = "127.0.0.1:2379"
ETCD_BATCH = 128
OF_NODES = ("minions", "pods", "leases/kube-node-lease", "slo.koordinator.sh", "ebbtrace.io/nodetracers")

_of_thread = threading.local()


def in_parallel(make: Callable[[T], Json], items: Iterable[T]) -> list[Json]:
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(make, items))


def kubernetes(program: str, *flags: str) -> contextlib.AbstractContextManager[subprocess.Popen[bytes]]:
    started: contextlib.AbstractContextManager[subprocess.Popen[bytes]] = node.process(
        program, f"--kubeconfig={lab.LAB}/admin.kubeconfig", "--leader-elect=false", *flags,
        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return started


def collector() -> contextlib.AbstractContextManager[subprocess.Popen[bytes]]:
    return kubernetes("kube-controller-manager", "--secure-port=0", "--controllers=garbage-collector-controller")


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


def _namespace(serial: int) -> str:
    return f"team-{serial % NAMESPACES:02}"


def _node_name(serial: int) -> str:
    return f"node-{serial:05}"


def _replica_set(serial: int) -> Json:
    """Only so that its Pods have an owner, and the collector does not take them for garbage."""
    labels = {"app.kubernetes.io/name": f"service-{serial:05}"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app"}]}}
    return {"kind": "ReplicaSet", "spec": {"selector": {"matchLabels": labels}, "template": template},
            "metadata": {"name": f"service-{serial:05}-{os.urandom(5).hex()}", "namespace": _namespace(serial)}}


def _pod(replica_set: Json, node_name: str) -> Json:
    """A replica of a Deployment, with a proxy beside it."""
    application, _, revision = replica_set["name"].rpartition("-")
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": replica_set["name"], "uid": replica_set["uid"],
             "controller": True}
    return {
        "kind": "Pod",
        "metadata": {
            "name": f"{application}-{revision}-model", "namespace": replica_set["namespace"],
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


def _etcd(call: str, request: Json) -> Json:
    if not hasattr(_of_thread, "etcd"):
        _of_thread.etcd = http.client.HTTPConnection(ETCD)
    _of_thread.etcd.request("POST", f"/v3/kv/{call}", json.dumps(request).encode())
    reply = _of_thread.etcd.getresponse()
    assert reply.status == 200, reply.read()
    return dict(json.load(reply))


def _encoded(text: str) -> str:
    return b64encode(text.encode()).decode()


def _below(prefix: str) -> Json:
    return {"key": _encoded(f"/registry/{prefix}/"), "rangeEnd": _encoded(f"/registry/{prefix}0")}


def stored_keys() -> set[str]:
    """Those of the Nodes, and of all that belongs to them."""
    return {each["key"] for prefix in OF_NODES
            for each in _etcd("range", _below(prefix) | {"keysOnly": True}).get("kvs", [])}


def count_stored(prefix: str) -> int:
    return int(_etcd("range", _below(prefix) | {"countOnly": True}).get("count", 0))


@contextlib.contextmanager
def parked(keys: set[str]) -> Iterator[None]:
    """Takes those objects out of etcd for a while, so that one lab can alternate between two sizes."""
    def in_batches(operations: list[Json]) -> list[Json]:
        return [reply for at in range(0, len(operations), ETCD_BATCH)
                for reply in _etcd("txn", {"success": operations[at:at + ETCD_BATCH]})["responses"]]

    deleted = in_batches([{"requestDeleteRange": {"key": key, "prevKv": True}} for key in sorted(keys)])
    yield
    in_batches([{"requestPut": {"key": each["key"], "value": each["value"]}}
                for reply in deleted for each in reply["response_delete_range"].get("prev_kvs", [])])


def _key(pod: Json) -> str:
    return _encoded(f"/registry/pods/{pod['namespace']}/{pod['name']}")


class Fleet:
    """The API server takes 10 ms of CPU to admit a Pod. So it admits one, and the others are copies of what it
    stored, put into the lab's etcd under other names. It serves them like any other."""

    def __init__(self) -> None:
        # The lab's controller manager would find these Nodes dead, and set about their Pods.
        component("kube-controller-manager").kill()
        component("kube-scheduler").kill()
        for name in map(_namespace, range(NAMESPACES)):
            api.create({"kind": "Namespace", "metadata": {"name": name}})
            api.create({"kind": "ServiceAccount", "metadata": {"name": "default", "namespace": name}})
            api.create(elastic_quota(name, name, "1000", "100000"))
        owner = api.create(_replica_set(MODEL))["metadata"]
        model = api.create(_pod(owner, _node_name(MODEL)))
        self._stored = b64decode(_etcd("range", {"key": _key(model["metadata"])})["kvs"][0]["value"])
        self._names = _names(model["metadata"], owner, _node_name(MODEL))
        api.delete(model, grace=0)

    def add_node(self, serial: int, pods: int, workloads: int = 1) -> Json:
        """With the Lease that its kubelet would make. `pods` is for each workload. Returns the `node` and `pods`."""
        name = _node_name(serial)
        labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
                  "topology.kubernetes.io/zone": f"zone-{serial % 3}", "node.kubernetes.io/instance-type": "large"}
        identity = {"name": name, "uid": api.create(bare_node(name, labels=labels))["metadata"]["uid"]}
        api.create({"kind": "Lease", "spec": {"holderIdentity": name, "leaseDurationSeconds": 40},
                    "metadata": {"name": name, "namespace": "kube-node-lease",
                                 "ownerReferences": [{"apiVersion": "v1", "kind": "Node", **identity}]}})
        copies: list[Json] = []
        puts: list[Json] = []
        for number in range(serial * workloads, (serial + 1) * workloads):
            owner = api.create(_replica_set(number))["metadata"]
            own = [{"namespace": owner["namespace"], "name": f"{owner['name']}-{i:05}", "uid": str(uuid.uuid4())}
                   for i in range(pods)]
            copies += own
            puts += [{"requestPut": {"key": _key(each), "value": self._copy(_names(each, owner, name))}}
                     for each in own]
        _etcd("txn", {"success": puts})
        return {"node": identity, "pods": copies, "owner": owner}

    def replace_pods(self, added: Json, records: list[Json]) -> None:
        """Gives a Node with one workload new Pods, and then stores the PodTeardowns of the old ones."""
        old = added["pods"]
        new = added["pods"] = [each | {"name": f"{each['name'][:-5]}{(int(each['name'][-5:]) + len(old)) % 10**5:05}",
                                       "uid": str(uuid.uuid4())} for each in old]
        # A transaction has one resourceVersion, which the API server never gives to two objects of a kind.
        for gone, fresh, record in zip(old, new, records):
            copy = self._copy(_names(fresh, added["owner"], added["node"]["name"]))
            _etcd("put", {"key": _key(fresh), "value": copy})
            put = {"key": _encoded(f"/registry/ebbtrace.io/podteardowns/{gone['uid']}"),
                   "value": _encoded(json.dumps(record))}
            _etcd("txn", {"success": [{"requestDeleteRange": {"key": _key(gone)}}, {"requestPut": put}]})

    def _copy(self, names: list[str]) -> str:
        stored = self._stored
        for old, new in zip(self._names, names):
            assert len(old) == len(new), "protobuf stores each string's length"
            stored = stored.replace(old.encode(), new.encode())
        return b64encode(stored).decode()


def _names(pod: Json, owner: Json, node_name: str) -> list[str]:
    """All that tells one Pod from another. The first holds two of the others."""
    application, _, revision = owner["name"].rpartition("-")
    return [pod["name"], pod["namespace"], pod["uid"], owner["uid"], application, revision, node_name]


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
