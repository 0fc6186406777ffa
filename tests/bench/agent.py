"""What the agent costs a full node, and the API."""

import contextlib
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from harness import NODE, Agent, Controller, api, causes, component, kubectl, lab, pod, start_pods, wait_for, workloads
from harness.agents import CALM, LISTEN, PORT

from . import fleet, meters, peers
from .rows import Json, Row, at_most, times_peer
from .sizes import Size

AS_IN_THE_CHART = (LISTEN, "--overdue-exit=0s")
HEARTBEATS = "nodetracers.ebbtrace.io"


@contextlib.contextmanager
def installed_agent() -> Iterator[Agent]:
    """With its state file on the disk of the build folder, because a lab's own folders are in memory."""
    with (tempfile.TemporaryDirectory(dir=Path(os.environ["EBB_BIN"]).parent) as folder,
          Agent(*AS_IN_THE_CHART, state_dir=Path(folder, "state")) as agent):
        yield agent


def fill(count: int, command: list[str] | None = None, grace: int = 30) -> list[Json]:
    """Returns once the agent has looked at them all, and so has nothing left to do."""
    pods: list[Json] = start_pods(*(pod(f"pod-{i}", command, grace=grace) for i in range(count)))
    uids = {each["metadata"]["uid"] for each in pods}
    wait_for(lambda: uids <= set(api.get("NodeTracer", NODE)["status"].get("sampledPods", [])), interval=0.5)
    return pods


def drain(pods: list[Json]) -> list[Json]:
    """Evicts them all at once, and returns them when each has its finished record."""
    kubectl("cordon", NODE)
    for each in pods:
        api.evict(each)
    uids = {each["metadata"]["uid"] for each in pods}

    def finished() -> set[str]:
        return {record["metadata"]["name"] for record in api.list("PodTeardown", resourceVersion="0")
                if record["status"]["state"] == "Complete"}

    wait_for(lambda: uids <= finished(), timeout=300, interval=1)
    kubectl("uncordon", NODE)
    return pods


def _own_writes() -> float:
    requests = meters.series(lab.scrape(PORT), "ebb_api_requests_total")
    return sum(count for labels, count in requests if labels["method"] != "GET")


class Footprint:
    """Samples of one agent, which serves every round, so that what a drain leaves in its memory counts."""

    def __init__(self, agent_pid: int) -> None:
        self.pid = agent_pid
        self.samples: defaultdict[str, list[float]] = defaultdict(list)

    @contextlib.contextmanager
    def cpu(self, occasion: str, scale: float = 1) -> Iterator[None]:
        pids = {"agent": self.pid, "kubelet": component("kubelet").pid}
        before = {name: meters.cpu_seconds(pid) for name, pid in pids.items()}
        yield
        for name, pid in pids.items():
            self.samples[f"{name} {occasion}"].append((meters.cpu_seconds(pid) - before[name]) * scale)

    def idle(self, seconds: int) -> None:
        heartbeats, own = meters.api_writes()[HEARTBEATS], _own_writes()
        with self.cpu("idle", scale=1000 / seconds):
            time.sleep(seconds)
        # A heartbeat can fall between two readings; in this order that never looks like another write.
        own = _own_writes() - own
        heartbeats = meters.api_writes()[HEARTBEATS] - heartbeats
        self.samples["heartbeats"].append(heartbeats)
        self.samples["other writes"].append(max(own - heartbeats, 0))

    def weigh(self, bpftrace_pid: int) -> None:
        maps = meters.maps_mib(self.pid)
        for field in ("VmRSS", "RssAnon", "VmHWM"):
            self.samples[field].append(meters.memory_mib(self.pid, field) + maps)
        self.samples["bpftrace"].append(meters.memory_mib(bpftrace_pid) + meters.maps_mib(bpftrace_pid))


def footprint(size: Size) -> Iterator[Row]:
    """The agent's memory and CPU on a full node and over its drain, beside bpftrace and the kubelet"""
    with installed_agent() as agent:
        measured = Footprint(agent.process.pid)
        for number in range(size.rounds):
            with peers.bpftrace() as bpftrace:
                pods = fill(size.pods)
                assert sum(" exec " in line for line in bpftrace.lines()) >= size.pods, bpftrace.lines()[-5:]
                measured.weigh(bpftrace.pid)
            # In one stretch, and judged by the mean, so that a quiet watch's reconnection after 90 s counts.
            for _ in range(size.rounds if number == 0 else 0):
                measured.idle(size.idle_seconds)
            with measured.cpu("drain"):
                drain(pods)
        healthy = [record["metadata"]["generation"] for record in api.list("PodTeardown") if not causes(record)]

    samples = measured.samples
    yield Row(f"RSS plus maps, {size.pods} pods", "MiB", samples["VmRSS"], "bpftrace", samples["bpftrace"],
              times_peer(1 / 10))
    yield Row("Anonymous memory plus maps", "MiB", samples["RssAnon"], target=at_most(8))
    yield Row("Peak RSS plus maps", "MiB", samples["VmHWM"], statistic="max")
    yield Row("CPU, idle", "millicores", samples["agent idle"], "kubelet", samples["kubelet idle"],
              times_peer(1 / 200), "mean")
    yield Row("CPU over the drain", "s", samples["agent drain"], "kubelet", samples["kubelet drain"],
              times_peer(1 / 10))
    yield Row("Writes for a pod that stays healthy in it", "", healthy, target=at_most(1), statistic="max")
    yield Row(f"Heartbeats in {size.idle_seconds} idle seconds", "", samples["heartbeats"])
    yield Row("Other writes meanwhile", "", samples["other writes"], target=at_most(0), statistic="max")


def requests(size: Size) -> Iterator[Row]:
    """API requests for a healthy teardown, from its record to its expiry, with its share of the history"""
    def made() -> float:
        served = meters.series(api.request("GET", "/metrics"), "apiserver_request_total")
        return sum(count for labels, count in served
                   if labels["resource"] in ("podteardowns", "workloadhistories") and labels["verb"] != "WATCH")

    def stored() -> int:
        return fleet.count_stored("ebbtrace.io/podteardowns")

    replicas = max(size.pods // 3, 2)
    workloads.open_shop()
    with Agent(LISTEN, *CALM), Controller("--keep-for=30s") as controller:
        workloads.create("Deployment", pod("web", namespace="shop"), replicas)
        pods = workloads.running("web", replicas)
        before = made()
        kubectl("rollout", "restart", "deployment/web", "--namespace=shop")
        wait_for(lambda: all(controller.exported(each["metadata"]["uid"]) for each in pods), timeout=300, interval=1)
        wait_for(lambda: stored() == 0, timeout=120, interval=1)
        yield Row(f"Requests for each pod in a rollout of {replicas}", "", [(made() - before) / replicas],
                  target=at_most(2.5))
