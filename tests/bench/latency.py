"""How soon a pod's end is known and acted on. All times are the node's boot clock's, in milliseconds."""

import gzip
import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from harness import NODE, Agent, Controller, api, pod, start_pods, timestamps, wait_for, wait_until_gone, workload
from harness.colocation import lent, number

from .agent import drain, fill
from .meters import MIB
from .rows import Json, Row, at_most, times_peer
from .sizes import Size
from .watch import Watch

HELD_MIB = 64
# The reporter spaces the reports of a burst by a second; these exits are to be no burst.
BETWEEN_EXITS = 1.2


class Capture:
    """An agent's own log of what it saw and when. Read it once the agent has stopped."""

    def __init__(self) -> None:
        self._path = Path(tempfile.mkdtemp()) / "capture"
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
                elif seen["type"] == "occupancy" and not seen["populated"]:
                    pod_moments.setdefault("knew", at)
                elif seen["type"] == "pod" and seen["pod"]["phase"] in ("Succeeded", "Failed"):
                    pod_moments.setdefault("published", at)
        return moments


def knowing(size: Size) -> Iterator[Row]:
    """From a pod's cgroup emptying to the agent knowing, beside the kubelet publishing the phase"""
    capture = Capture()
    with Agent(capture.flag):
        pods = fill(size.singles + size.pods)
        singles, drained = pods[:size.singles], pods[size.singles:]
        for each in singles:
            api.delete(each)
            wait_until_gone(each)
        drain(drained)
    moments = capture.moments()

    def until(moment: str, of: list[Json]) -> list[float]:
        return [(seen := moments[each["metadata"]["uid"]])[moment] - seen["empty"] for each in of]

    for name, group in (("one pod at a time", singles), (f"in a drain of {size.pods}", drained)):
        yield Row(f"Cgroup empty to known, {name}", "ms", until("knew", group), "kubelet", until("published", group),
                  times_peer(1 / 100))
    yield Row("The same", "ms", until("knew", drained), "kubelet", until("published", drained), at_most(25), "p99")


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

    capture = Capture()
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
