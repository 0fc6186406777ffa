"""The controller under a steady stream of healthy teardowns."""

import json
import tempfile
import time
import uuid
from collections.abc import Iterator
from typing import IO

from harness import Controller, api, ebb, wait_for
from harness.colocation import seconds_ago

from . import controller, fleet, meters
from .answers import CAPTURE
from .rows import Json, Row, at_most
from .sizes import Size

PER_SECOND = 200
REPLICAS = 10
HEARTBEAT_SECONDS = 30


def _record_of(pod: Json, node: Json, status: Json) -> Json:
    name, revision, _ = pod["name"].rsplit("-", 2)
    labels = {"ebbtrace.io/namespace": pod["namespace"], "ebbtrace.io/state": "Complete"}
    return {"apiVersion": "ebbtrace.io/v1alpha1", "kind": "PodTeardown",
            "metadata": {"name": pod["uid"], "uid": str(uuid.uuid4()), "creationTimestamp": seconds_ago(0),
                         "generation": 1, "labels": labels},
            "spec": {"pod": pod, "node": node, "workload": {"kind": "Deployment", "name": name}, "revision": revision},
            "status": status | {"startedAt": seconds_ago(1)}}


def _beat(added: Json) -> Json:
    api.apply({"apiVersion": "ebbtrace.io/v1alpha1", "kind": "NodeTracer", "metadata": {"name": added["node"]["name"]},
               "spec": {"node": added["node"]}, "status": {"heartbeatAt": seconds_ago(0)}})
    return {}


def _counted() -> int:
    return sum(revision["stops"] - revision.get("unrecorded", 0) for history in api.list("WorkloadHistory")
               for revision in history["status"]["revisions"])


def _stored() -> int:
    return fleet.count_stored("ebbtrace.io/podteardowns")


def _new_lines(output: IO[bytes]) -> int:
    return output.read().count(b"\n")


def sustained(size: Size) -> Iterator[Row]:
    """The controller's backlog, store and memory at 200 healthy teardowns a second, for ten minutes"""
    replayed = json.loads(ebb("replay", CAPTURE, "-o", "json"))
    status = next(record["status"] for record in replayed if not record["status"]["causes"])
    cluster = fleet.Fleet()
    nodes = fleet.in_parallel(lambda serial: cluster.add_node(serial, REPLICAS), range(size.nodes // 5))
    fleet.in_parallel(_beat, nodes)
    beaten = [time.monotonic() - HEARTBEAT_SECONDS * turn / len(nodes) for turn in range(len(nodes))]
    total, made, printed = 12 * size.records, 0, 0
    backlog: list[float] = []
    stored: list[float] = []
    memory: list[float] = []

    keeper = Controller(f"--keep-records={size.records}", f"--listen=127.0.0.1:{controller.PORT}")
    with tempfile.NamedTemporaryFile() as keeper.output, open(keeper.output.name, "rb") as output:
        controller.start(keeper)
        began, used, requests = time.monotonic(), meters.cpu_seconds(keeper.process.pid), controller.requests()
        while made < total:
            time.sleep(max(began + made / PER_SECOND - time.monotonic(), 0))
            if made % PER_SECOND == 0:
                printed += _new_lines(output)
                backlog.append((made - printed) / PER_SECOND)
                stored.append(_stored())
                memory.append(meters.memory_mib(keeper.process.pid))
            turn = made // REPLICAS % len(nodes)
            added = nodes[turn]
            cluster.replace_pods(added, [_record_of(pod, added["node"], status) for pod in added["pods"]])
            made += REPLICAS
            if time.monotonic() - beaten[turn] > HEARTBEAT_SECONDS:
                _beat(added)
                beaten[turn] = time.monotonic()
        seconds = time.monotonic() - began
        used, requests = meters.cpu_seconds(keeper.process.pid) - used, controller.requests() - requests
        wait_for(lambda: _counted() >= total, "the histories to count every stop", timeout=120, interval=2)
        printed += _new_lines(output)
        counted = _counted()
        keeper.stop()

    yield Row(f"Teardowns in a second, over {seconds:.0f} s", "", [total / seconds])
    yield Row("Time that the export is behind", "s", backlog, target=at_most(5), statistic="max")
    yield Row(f"Records stored, with a limit of {size.records:,}", "", stored,
              target=at_most(size.records + 20 * PER_SECOND), statistic="max")
    yield Row("Lines and counted stops too many or too few", "", [abs(printed - total) + abs(counted - total)],
              target=at_most(0))
    yield Row("The controller's requests for each teardown", "", [requests / total])
    yield Row("Its share of a core", "%", [100 * used / seconds])
    yield Row("Its RSS in the last quarter", "MiB", memory[-len(memory) // 4:], "the quarter before",
              memory[len(memory) // 2:-len(memory) // 4], statistic="max")
