"""How soon a pod's end is known and acted on. All times are the node's boot clock's, in milliseconds."""

import contextlib
import gzip
import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from harness import (NODE, Agent, Controller, api, chart, pod, start_pods, timestamps, wait_for, wait_until_gone,
                     workload)
from harness.colocation import lent, number
from harness.node import CGROUPS, UNIFIED

from .agent import drain, fill
from .meters import MIB
from .rows import Json, Row, Statistic, Target, at_most, times_peer
from .sizes import Size
from .watch import Watch

HELD_MIB = 64
# The reporter spaces the reports of a burst by a second; these exits are to be no burst.
BETWEEN_EXITS = 1.2


class Capture:
    """An agent's own log of what it saw and when. Read it once the agent has stopped."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "capture"
        self.flag = f"--capture={self._path}"

    def moments(self) -> defaultdict[str, dict[str, float]]:
        """By pod UID: when its cgroup was `empty`, when the agent `knew`, and when its final phase was `published`."""
        moments: defaultdict[str, dict[str, float]] = defaultdict(dict)
        with gzip.open(self._path, "rt") as lines:
            for seen in map(json.loads, list(lines)[1:]):
                at, pod_moments = seen["bootNs"] / 1e6, moments[seen["podUid"]]
                if seen["type"] == "kernel" and seen["kind"] == "Emptied" and not seen.get("container"):
                    pod_moments["empty"] = at
                    pod_moments.pop("knew", None)
                # A read has the time of its start, so one that began before the event shows no latency.
                elif seen["type"] == "occupancy" and not seen["populated"] and at >= pod_moments.get("empty", 0):
                    pod_moments.setdefault("knew", at)
                elif seen["type"] == "pod" and seen["pod"]["phase"] in ("Succeeded", "Failed"):
                    pod_moments.setdefault("published", at)
        return moments


@contextlib.contextmanager
def _daemons_in_a_slice() -> Iterator[None]:
    """Together they get one cgroup's share of the processors, as under systemd. On cgroup v2 they always do."""
    def move(source: Path, target: Path) -> None:
        while pids := [] if UNIFIED else (source / "cgroup.procs").read_text().split():
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    (target / "cgroup.procs").write_text(pid)

    root, confined = CGROUPS / "cpu", CGROUPS / "cpu/system.slice"
    if not UNIFIED:
        confined.mkdir(exist_ok=True)
    move(root, confined)
    yield
    move(confined, root)


def knowing(size: Size) -> Iterator[Row]:
    """From a pod's cgroup emptying to the agent knowing, beside the kubelet publishing the phase"""
    drained: list[Json] = []
    sliced: list[Json] = []
    with tempfile.NamedTemporaryFile() as archive:
        chart.build_image(archive.name)
        chart.import_image(archive.name)
    capture = Capture(chart.STATE)
    # As a pod, since how soon it gets a processor depends on its cgroup.
    with chart.installation(capture.flag, controller={"enabled": False}):
        singles = fill(size.singles)
        for each in singles:
            api.delete(each)
            wait_until_gone(each)
        for _ in range(size.rounds):
            # The agent's own pod takes one of the node's places.
            drained += drain(fill(size.pods - 1))
            with _daemons_in_a_slice():
                sliced += drain(fill(size.pods - 1))
    moments = capture.moments()

    def row(name: str, pods: list[Json], target: Target, statistic: Statistic = "median") -> Row:
        seen = [moments[each["metadata"]["uid"]] for each in pods]
        ours, kubelets = ([each[moment] - each["empty"] for each in seen if moment in each]
                          for moment in ("knew", "published"))
        assert len(ours) >= 0.8 * len(seen), f"only {len(ours)} of {len(seen)} pods were read after they emptied"
        return Row(name, "ms", ours, "kubelet", kubelets, target, statistic)

    yield row("Cgroup empty to known, one pod at a time", singles, times_peer(1 / 100))
    yield row("Cgroup empty to known, in a drain", drained, times_peer(1 / 100))
    yield row("The same", drained, at_most(25), "p99")
    yield row("The same, with the daemons in a slice as under systemd", sliced, at_most(25), "p99")


def capacity(size: Size) -> Iterator[Row]:
    """From a pod's exit to more batch capacity on its Node"""
    # The controller writes at once only what changes by a tenth. So all but a small pool is reserved, of which
    # each pod holds more than that.
    pool = (size.singles * HELD_MIB + HELD_MIB // 2) * MIB
    node = api.get("Node", NODE)
    reservation = {"resources": {"memory": str(int(number(node["status"]["capacity"]["memory"])) - pool)}}
    api.patch(node, {"metadata": {"labels": {"node.koordinator.sh/memory-reclaim-ratio": "1"},
                                  "annotations": {"node.koordinator.sh/reservation": json.dumps(reservation)}}})

    def offers(event: Json, more_than: float) -> bool:
        return bool(number(event["object"]["status"]["allocatable"]["kubernetes.io/batch-memory"]) > more_than)

    capture = Capture(Path(tempfile.mkdtemp()))
    offered_at = []
    with Agent(capture.flag, enable=["report"]), Controller(enable=["slo", "resources"]):
        pods = start_pods(*(pod(f"holder-{i}", workload("memory", HELD_MIB), resources={"requests": {"memory": "1Mi"}})
                            for i in range(size.singles)))
        wait_for(lambda: lent(NODE).get("batch-memory", pool) <= HELD_MIB // 2 * MIB, timeout=120)
        watch = Watch("/api/v1/nodes", NODE)
        for each in pods:
            time.sleep(BETWEEN_EXITS)
            more = float(lent(NODE)["batch-memory"]) + HELD_MIB // 2 * MIB
            api.delete(each)
            offered_at.append(watch.first(lambda event: offers(event, more)))
            wait_until_gone(each)
    moments = capture.moments()
    yield Row("The workload's exit() to capacity on the Node", "ms",
              [at - timestamps(each)["exit"] for each, at in zip(pods, offered_at)], target=at_most(250))
    yield Row("Of that, from the pod's cgroup being empty", "ms",
              [at - moments[each["metadata"]["uid"]]["empty"] for each, at in zip(pods, offered_at)])
