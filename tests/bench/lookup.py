"""Finding one record among many."""

import time
import uuid
from collections.abc import Iterator

from harness import Controller, api, record_of, run
from harness.colocation import seconds_ago

from . import controller, fleet, meters
from .rows import Json, Row, times_peer
from .sizes import Size

PHASES = ("Notice", "Shutdown", "Kill", "Runtime", "Network", "Cleanup", "Api")
ROLLOUT = 50  # the records of each workload; the first are of the model's


def _store_like(model: Json, serial: int) -> Json:
    """Another pod's record, as full as an agent makes that of a healthy teardown."""
    uid = str(uuid.uuid4())
    workload = {**model["spec"]["workload"], "name": f"service-{serial // ROLLOUT:05}"}
    labels = {key: value if key.endswith(("state", "copied")) else uid[:len(value)].replace("-", "0")
              for key, value in model["metadata"]["labels"].items()}
    labels |= {"ebbtrace.io/namespace": model["spec"]["pod"]["namespace"], "ebbtrace.io/workload": workload["name"]}
    if serial < ROLLOUT:
        labels |= {key: value for key, value in model["metadata"]["labels"].items() if not key.endswith("subject")}
    container: Json = {"process": "server", "signal": "SIGTERM", "signalMs": 100, "exitMs": 200, "exitCode": 0}
    api.create({
        "apiVersion": model["apiVersion"], "kind": model["kind"], "metadata": {"name": uid, "labels": labels},
        "spec": {**model["spec"], "workload": workload, "node": {"name": f"node-{serial % 1000:05}", "uid": uid},
                 "pod": {**model["spec"]["pod"], "name": f"service-{serial}-5d8f7c9b64-x7k2p", "uid": uid}},
        "status": {"state": "Complete", "evidence": "Kernel", "processesAlive": False, "startedAt": seconds_ago(3600),
                   "durationMs": 100 * len(PHASES), "phases": [{"name": name, "durationMs": 100} for name in PHASES],
                   "containers": [{"name": name, **container} for name in ("app", "proxy")]}})
    return {}


def _milliseconds(*command: str, prints: str) -> float:
    began = time.monotonic()
    output = run(*command).stdout
    elapsed = time.monotonic() - began
    assert prints in output, output
    return elapsed * 1000


def why(size: Size) -> Iterator[Row]:
    """`ebb why` of a pod and of a workload among 10,000 records, beside `kubectl get`"""
    cluster = fleet.Fleet()
    keeper = Controller()
    with keeper:
        pod = cluster.add_node(0, pods=1)["pods"][0]
        api.delete({"kind": "Pod", "metadata": pod}, grace=0)
        model = record_of({"metadata": pod})
        empty = meters.memory_mib(keeper.process.pid)
    fleet.in_parallel(lambda serial: _store_like(model, serial), range(size.records - 1))

    # The first pair is dropped: it fills kubectl's discovery cache.
    pairs = [(_milliseconds("ebb", "why", f"pod/{pod['name']}", "-n", pod["namespace"], prints=pod["name"]),
              _milliseconds("kubectl", "get", "podteardown", pod["uid"], prints=pod["uid"]))
             for _ in range(1 + 4 * size.turns)][1:]
    yield Row(f"ebb why pod, {size.records:,} records", "ms", [ours for ours, _ in pairs],
              "kubectl get", [theirs for _, theirs in pairs], times_peer(1))

    controller.start(keeper)
    yield Row("The controller's RSS for those records", "MiB", [meters.memory_mib(keeper.process.pid) - empty])
    keeper.stop()

    for serial in range(1, 11):
        cluster.add_node(serial, pods=size.nodes // 10)
    workload = "{kind}/{name}".format(**model["spec"]["workload"])
    pairs = [(_milliseconds("ebb", "why", workload, "-n", pod["namespace"], prints=f"had {ROLLOUT + 1} teardowns"),
              _milliseconds("kubectl", "get", "pods", "--all-namespaces", prints="team-"))
             for _ in range(1 + 4 * size.turns)][1:]
    yield Row(f"ebb why deploy, {size.records:,} records", "ms", [ours for ours, _ in pairs],
              f"kubectl get of {size.nodes:,} pods", [theirs for _, theirs in pairs], times_peer(1))
