"""What the agent costs a full node, and the API."""

import time
from collections import defaultdict
from collections.abc import Iterator

from harness import (NODE, Agent, Controller, api, causes, component, kubectl, lab, pod, start_pods, wait_for,
                     wait_until_gone)

from . import meters, peers
from .rows import Json, Row, at_most, times_peer
from .sizes import Size

PORT = 9464


def fill(count: int, prefix: str = "pod") -> list[Json]:
    """Returns once the agent has looked at them all, and so has nothing left to do."""
    pods: list[Json] = start_pods(*(pod(f"{prefix}-{i}") for i in range(count)))
    uids = {each["metadata"]["uid"] for each in pods}
    wait_for(lambda: uids <= set(api.get("NodeTracer", NODE)["status"].get("sampledPods", [])), interval=0.5)
    return pods


def drain(pods: list[Json]) -> None:
    """Evicts them all at once, and returns when each has its finished record."""
    kubectl("cordon", NODE)
    for each in pods:
        api.evict(each)
    uids = {each["metadata"]["uid"] for each in pods}

    def finished() -> set[str]:
        return {record["metadata"]["name"] for record in api.list("PodTeardown", resourceVersion="0")
                if record["status"]["state"] == "Complete"}

    wait_for(lambda: uids <= finished(), timeout=300, interval=1)
    kubectl("uncordon", NODE)


def _own_writes() -> float:
    requests = meters.series(lab.scrape(PORT), "ebb_api_requests_total")
    return sum(count for labels, count in requests if labels["method"] != "GET")


def footprint(size: Size) -> Iterator[Row]:
    """The agent's memory and CPU on a full node and over its drain, beside bpftrace and the kubelet"""
    samples: defaultdict[str, list[float]] = defaultdict(list)
    with Agent(f"--listen=127.0.0.1:{PORT}") as agent:
        pids = {"agent": agent.process.pid, "kubelet": component("kubelet").pid}

        def cpu() -> dict[str, float]:
            return {name: meters.cpu_seconds(pid) for name, pid in pids.items()}

        # One agent serves every round, so what a drain leaves in its memory counts.
        for _ in range(size.rounds):
            with peers.bpftrace() as bpftrace:
                pods = fill(size.pods)
                assert sum(" exec " in line for line in bpftrace.lines()) >= size.pods, bpftrace.lines()[-5:]
                samples["bpftrace"].append(meters.memory_mib(bpftrace.pid) + meters.maps_mib(bpftrace.pid))

            writes, heartbeats = _own_writes(), meters.api_writes()["nodetracers.ebbtrace.io"]
            before = cpu()
            time.sleep(size.idle_seconds)
            for name, used in cpu().items():
                samples[f"{name} idle"].append((used - before[name]) / size.idle_seconds * 1000)
            heartbeats = meters.api_writes()["nodetracers.ebbtrace.io"] - heartbeats
            samples["heartbeats"].append(heartbeats)
            samples["other writes"].append(_own_writes() - writes - heartbeats)
            maps = meters.maps_mib(pids["agent"])
            samples["memory"].append(meters.memory_mib(pids["agent"]) + maps)
            samples["anonymous"].append(meters.memory_mib(pids["agent"], "RssAnon") + maps)

            before = cpu()
            drain(pods)
            for name, used in cpu().items():
                samples[f"{name} drain"].append(used - before[name])
        peak = meters.memory_mib(pids["agent"], "VmHWM") + maps

    yield Row(f"RSS plus maps, {size.pods} pods", "MiB", samples["memory"], "bpftrace", samples["bpftrace"],
              times_peer(1 / 4))
    yield Row("Anonymous memory plus maps", "MiB", samples["anonymous"], target=at_most(8))
    yield Row("Peak RSS plus maps", "MiB", [peak])
    yield Row("CPU, idle", "millicores", samples["agent idle"], "kubelet", samples["kubelet idle"], times_peer(1 / 100))
    yield Row("CPU over the drain", "s", samples["agent drain"], "kubelet", samples["kubelet drain"],
              times_peer(1 / 20))
    yield Row(f"Heartbeats in {size.idle_seconds} idle seconds", "", samples["heartbeats"])
    yield Row("Other writes meanwhile", "", samples["other writes"], target=at_most(0), statistic="max")


def writes(size: Size) -> Iterator[Row]:
    """API writes for a healthy teardown, from agent and controller together"""
    def written() -> int:
        # The kubelet's Events are in the core group, and the scheduler has no more to say of these pods.
        counts = meters.api_writes()
        return sum(counts[each] for each in ("podteardowns.ebbtrace.io", "nodeteardowns.ebbtrace.io",
                                             "events.events.k8s.io"))

    recording: list[float] = []
    with Agent():
        with Controller():
            for each in fill(size.singles):
                before = written()
                api.delete(each)
                wait_until_gone(each)
                record = wait_for(lambda: api.get("PodTeardown", each["metadata"]["uid"]))
                time.sleep(0.5)  # for any write that should not come
                if not causes(record):
                    recording.append(written() - before)
        before, records = written(), len(api.list("PodTeardown"))
        with Controller("--keep-for=1s"):
            wait_for(lambda: not api.list("PodTeardown"))
        expiring = (written() - before) / records
    yield Row("Writes for a healthy teardown", "", recording, target=at_most(1), statistic="max")
    yield Row("Writes for its expiry", "", [expiring], target=at_most(1))
