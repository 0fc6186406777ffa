"""The commands that answer for a whole cluster."""

import json
import os
import subprocess
import time
import uuid
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path

from harness import REPO, api, ebb
from harness.colocation import seconds_ago

from . import fleet
from .rows import Json, Row, at_most, times_peer
from .sizes import Size

WORKLOADS_ON_NODE = 10
REPLICAS = 2
STOPS = 4
CAPTURE = REPO / "tests/unit/userspace/diagnosis/captures/workloads.jsonl.gz"
COMMANDS = [["check", "-A"], ["top"], ["report", "-o", "html"], ["check", "-l", "kubernetes.io/os=linux"]]
PEER = ["kubectl", "get", "pods", "-A", "-o", "json"]


def _store_history(pod: Json, status: Json) -> Json:
    name = pod["name"].rsplit("-", 2)[0]
    stops = [{"pod": f"{name}-{turn}", "uid": str(uuid.uuid4()), "revision": pod["name"].split("-")[-2],
              "recorded": True, "status": status | {"startedAt": seconds_ago(3600 * (turn + 1))}}
             for turn in range(STOPS)]
    api.create({"apiVersion": "ebbtrace.io/v1alpha1", "kind": "WorkloadHistory",
                "metadata": {"name": f"deployment-{name}", "namespace": pod["namespace"]},
                "spec": {"workload": {"kind": "Deployment", "name": name}}, "status": {"stops": stops}})
    return {}


def _store_drain(serial: int, added: Json, status: Json) -> Json:
    """Three nodes are drained at a time."""
    length = status["durationMs"] + 60_000
    pods = [pod | {"startMs": 0, "endMs": 2000 if turn else length, "critical": turn == 0,
                   "workload": {"kind": "Deployment", "name": pod["name"].rsplit("-", 2)[0]}}
            for turn, pod in enumerate(added["pods"])]
    causes = [cause | {"pods": ["{namespace}/{name}".format(**pods[0])]} for cause in status["causes"]]
    began = datetime.fromtimestamp(time.time() - 20_000 + 100 * (serial // 3), timezone.utc)
    api.create({"apiVersion": "ebbtrace.io/v1alpha1", "kind": "NodeTeardown", "metadata": {"name": f"drain-{serial}"},
                "spec": {"node": added["node"]},
                "status": {"state": "Complete", "outcome": "Deleted", "startedAt": began.isoformat(), "pods": pods,
                           "durationMs": length, "nodeGoneMs": length, "causes": causes}})
    return {}


def _measure(command: list[str]) -> tuple[float, float]:
    """Returns its seconds and its peak memory in MiB."""
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in ((0, 1) if "check" in command else (0,)), command
    return time.monotonic() - began, usage.ru_maxrss / 1024


def whole_cluster(size: Size) -> Iterator[Row]:
    """`ebb check`, `top` and `report` for 500 Nodes and 5,000 workloads, and a tenth of that, beside `kubectl get`"""
    statuses = [record["status"] for record in json.loads(ebb("replay", CAPTURE, "-o", "json"))]
    healthy = next(status for status in statuses if not status["causes"])

    def status_of(serial: int) -> Json:
        """One in five is that of a real fault."""
        return dict(healthy if serial % 5 else statuses[serial // 5 % len(statuses)])

    cluster, nodes = fleet.Fleet(), 0

    def add(serial: int) -> Json:
        added = cluster.add_node(serial, pods=REPLICAS, workloads=WORKLOADS_ON_NODE)
        for turn, pod in enumerate(added["pods"][::REPLICAS]):
            _store_history(pod, status_of(serial * WORKLOADS_ON_NODE + turn + serial))
        return _store_drain(serial, added, status_of(serial))

    for wanted in (max(size.nodes // 20, 1), size.nodes // 2):
        fleet.in_parallel(add, range(nodes, wanted))
        nodes = wanted
        peer = [_measure(PEER)[0] for _ in range(size.rounds)]
        for command in COMMANDS:
            seconds, memory = zip(*(_measure(["ebb", *command]) for _ in range(size.rounds)))
            words = " ".join(command[:2]).removesuffix(" -o")
            name = f"ebb {words}, {nodes * WORKLOADS_ON_NODE:,} workloads on {nodes} Nodes"
            yield Row(name, "s", list(seconds), "kubectl get pods -A -o json", peer, times_peer(1))
            yield Row("Its peak RSS", "MiB", list(memory), target=at_most(150))
    if folder := os.environ.get("EBB_KEEP_PICTURES"):
        Path(folder, "report.html").write_text(ebb("report", "-o", "html"))
