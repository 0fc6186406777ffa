"""The controller, with everything enabled, on a large cluster."""

import time
from collections import defaultdict
from collections.abc import Iterator

from harness import Controller, api, component, lab, wait_for
from harness.api import Api

from . import fleet, meters
from .rows import Json, Row, Target, at_most, times_peer
from .sizes import Size
from .watch import Watch

FEATURES = ["slo", "resources", "quota", "requeue", "cleanup"]
PORT = 9465
SCHEDULER_PORT = 10259
PATIENCE = 1800
# A process that uses less of a core than this has finished syncing.
QUIET = 0.02
# The API server keeps these up for itself, and the controller renews its own Lease.
UPKEEP = {"leases.coordination.k8s.io", "endpoints", "endpointslices.discovery.k8s.io"}

Samples = defaultdict[str, list[float]]


def start(controller: Controller) -> None:
    earlier = len(controller.log())
    controller.start(wait=False)
    wait_for(lambda: not controller.running or "leading" in controller.log()[earlier:], timeout=PATIENCE, interval=0.2)
    assert controller.running, controller.log()


def _settle(pid: int, quiet: float = QUIET) -> float:
    """The CPU seconds that the process has used by the time it falls quiet."""
    used = meters.cpu_seconds(pid)
    while True:
        time.sleep(1)
        before, used = used, meters.cpu_seconds(pid)
        if used - before < quiet:
            return used


def requests() -> float:
    return sum(count for _, count in meters.series(lab.scrape(PORT), "ebb_api_requests_total"))


class Cluster:
    def __init__(self, size: Size, pods_per_node: int) -> None:
        self.fleet = fleet.Fleet()
        self.size = size
        self.pods_per_node = pods_per_node
        self.controller = Controller(f"--listen=127.0.0.1:{PORT}", enable=FEATURES)
        self.nodes: list[Json] = []
        self.serial = 0

    def describe(self) -> str:
        return f"{len(self.nodes):,} Nodes, {len(self.nodes) * self.pods_per_node:,} Pods"

    def _add(self, count: int) -> list[Json]:
        self.serial += count
        return fleet.in_parallel(lambda serial: self.fleet.add_node(serial, self.pods_per_node),
                                 range(self.serial - count, self.serial))

    def grow_to(self, count: int) -> None:
        """Leaves nothing for a controller to write, so that a sync is the same work for it as for the scheduler."""
        start(self.controller)
        self.nodes += self._add(count - len(self.nodes))
        wait_for(lambda: len(api.list("NodeMetric")) >= count, timeout=PATIENCE, interval=2)
        fleet.in_parallel(fleet.play_agent, self.nodes)
        wait_for(lambda: all("kubernetes.io/batch-cpu" in each["status"]["allocatable"] for each in api.list("Node")),
                 timeout=PATIENCE, interval=2)
        _settle(self.controller.process.pid)
        self.controller.stop()

    def sync(self, rounds: int) -> Samples:
        """Starts each in turn. The last controller is left running."""
        samples: Samples = defaultdict(list)

        server = component("kube-apiserver").pid

        def begin() -> tuple[float, float]:
            # A collection costs as much as a whole sync, and would otherwise fall into every second one.
            api.request("GET", "/debug/pprof/heap?gc=1&debug=1")
            served = _settle(server, quiet=10 * QUIET)
            return time.monotonic(), served

        def note(name: str, pid: int, began: float, served: float) -> None:
            samples[f"{name} time"].append(time.monotonic() - began)
            samples[f"{name} server"].append(meters.cpu_seconds(server) - served)
            samples[f"{name} cpu"].append(_settle(pid))
            samples[f"{name} memory"].append(meters.memory_mib(pid))
            samples[f"{name} peak"].append(meters.memory_mib(pid, "VmHWM"))

        for _ in range(rounds):
            if self.controller.running:
                self.controller.stop()
            began, served = begin()
            with fleet.kubernetes("kube-scheduler", f"--secure-port={SCHEDULER_PORT}", f"--bind-address={lab.ADDRESS}",
                                  f"--tls-cert-file={lab.LAB}/pki/server.crt",
                                  f"--tls-private-key-file={lab.LAB}/pki/server.key") as scheduler:
                probe = Api(port=SCHEDULER_PORT)
                wait_for(lambda: probe.request("GET", "/readyz"), timeout=PATIENCE, interval=0.2)
                note("scheduler", scheduler.pid, began, served)
            began, served = begin()
            start(self.controller)
            note("our", self.controller.process.pid, began, served)
        return samples

    def idle(self) -> Iterator[Row]:
        pid, seconds = self.controller.process.pid, self.size.idle_seconds
        writes, used = meters.api_writes(), meters.cpu_seconds(pid)
        time.sleep(seconds)
        yield Row("CPU, settled", "millicores", [(meters.cpu_seconds(pid) - used) / seconds * 1000])
        unwanted = sum(count for resource, count in (meters.api_writes() - writes).items() if resource not in UPKEEP)
        yield Row(f"Writes in {seconds} settled seconds, its Lease apart", "", [unwanted], target=at_most(0))

    def delete_nodes(self, samples: Samples) -> None:
        """Adds some, and deletes them one at a time. The first only shows that the collector has synced."""
        _settle(component("kube-apiserver").pid, quiet=10 * QUIET)
        start(self.controller)
        doomed = self._add(1 + self.size.singles)
        with fleet.collector():
            for each in doomed:
                for key, value in self._delete(each).items():
                    samples[key] += [] if each is doomed[0] else [value]
        self.controller.stop()

    def _delete(self, added: Json) -> dict[str, float]:
        name, pid = added["node"]["name"], self.controller.process.pid
        wait_for(lambda: api.get("NodeMetric", name) and api.get("NodeSLO", name))
        lease = Watch("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases", name)
        companions = [Watch(f"/apis/slo.koordinator.sh/v1alpha1/{each}", name) for each in ("nodemetrics", "nodeslos")]
        time.sleep(0.2)
        used, asked = meters.cpu_seconds(pid), requests()
        began = meters.boot_ms()
        api.delete({"kind": "Node", "metadata": added["node"]})
        times = {"ours": max(each.deleted() for each in companions) - began, "collector": lease.deleted() - began}
        # As the pod collector would, a minute later.
        for each in added["pods"]:
            api.delete({"kind": "Pod", "metadata": each}, grace=0)
        wait_for(lambda: api.get("NodeTeardown", f"{added['node']['uid']}-1")["status"]["state"] == "Complete" and
                 all(api.get("PodTeardown", each["uid"]) for each in added["pods"]), interval=0.2)
        return {**times, "cpu": (meters.cpu_seconds(pid) - used) * 1000, "requests": requests() - asked}


def _beside_scheduler(cluster: Cluster, samples: Samples, judged: bool = True) -> Iterator[Row]:
    def row(name: str, unit: str, key: str, target: Target | None = None) -> Row:
        return Row(name, unit, samples[f"our {key}"], "kube-scheduler", samples[f"scheduler {key}"],
                   target if judged else None)

    yield row(f"RSS, {cluster.describe()}", "MiB", "memory", times_peer(1 / 15))
    yield row("Peak RSS", "MiB", "peak")
    yield row("CPU to sync", "s", "cpu", times_peer(1 / 5))
    yield row("The API server's CPU for that sync", "s", "server", times_peer(1.5))
    yield row("Time to sync", "s", "time", times_peer(1))


def growth(size: Size) -> Iterator[Row]:
    """The controller's memory and CPU beside kube-scheduler's, a Node's deletion, and how they grow"""
    cluster = Cluster(size, pods_per_node=30)
    cluster.grow_to(size.nodes // 10)
    small = cluster.sync(size.rounds)
    yield from _beside_scheduler(cluster, small, judged=False)
    cluster.controller.stop()
    first_tenth = fleet.stored_keys()

    cluster.grow_to(size.nodes)
    large = cluster.sync(size.rounds)
    yield from _beside_scheduler(cluster, large)
    yield from cluster.idle()
    cluster.controller.stop()

    # The sizes alternate, so that a machine whose speed drifts affects both alike.
    small_deletion: Samples = defaultdict(list)
    deletion: Samples = defaultdict(list)
    the_rest = fleet.stored_keys() - first_tenth
    for _ in range(min(size.rounds, 2)):
        with fleet.parked(the_rest):
            cluster.delete_nodes(small_deletion)
        cluster.delete_nodes(deletion)
    yield Row("Node deleted to NodeMetric and NodeSLO gone", "ms", deletion["ours"],
              "the collector, on its Lease", deletion["collector"], times_peer(2))

    tenth = "a tenth of the cluster"
    for name, unit, key in (("RSS", "MiB", "our memory"), ("CPU to sync", "s", "our cpu"),
                            ("time to sync", "s", "our time")):
        yield Row(f"Growth: {name}", unit, large[key], tenth, small[key], times_peer(10))
    # Work that grew with the cluster would be ten times as much; the margin is for noise.
    for name, unit, key in (("CPU", "ms", "cpu"), ("requests", "", "requests")):
        yield Row(f"Growth: {name} for one Node's deletion", unit, deletion[key], tenth, small_deletion[key],
                  times_peer(1.25))


def largest(size: Size) -> Iterator[Row]:
    """The controller beside kube-scheduler, once, at 5,000 Nodes and 75,000 Pods"""
    cluster = Cluster(size, pods_per_node=15)
    cluster.grow_to(5 * size.nodes)
    yield from _beside_scheduler(cluster, cluster.sync(rounds=1))
    yield from cluster.idle()
    cluster.controller.stop()
