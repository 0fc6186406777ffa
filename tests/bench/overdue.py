"""What sampling costs when every pod of a full node is overdue at once."""

import time
from collections.abc import Iterator

from harness import api, timestamps, workload

from . import meters
from .agent import fill, installed_agent
from .rows import Json, Row, at_most
from .sizes import Size
from .watch import Watch

THREADS = 200
CONNECTIONS = 1000
OVERDUE_MS = 1000  # the default of --overdue-workload


def _names_its_wait(record: Json) -> bool:
    return any(cause.get("waitingOn", {}).get("kind") == "Connections" for cause in record["status"].get("causes", []))


def sampling(size: Size) -> Iterator[Row]:
    """The agent's CPU while every pod is overdue, each with 200 threads and 1,000 connections"""
    with installed_agent() as agent:
        pid, seconds = agent.process.pid, 2 * size.idle_seconds
        pods = fill(size.pods, workload("crowded", THREADS, CONNECTIONS), grace=600)
        watch = Watch("/apis/ebbtrace.io/v1alpha1/podteardowns")
        began, used = time.monotonic(), meters.cpu_seconds(pid)
        for each in pods:
            api.delete(each)
        time.sleep(seconds)
        share = 100 * (meters.cpu_seconds(pid) - used) / (time.monotonic() - began)
        memory = meters.memory_mib(pid, "VmHWM") + meters.maps_mib(pid)

        named: dict[str, float] = {}
        for at, event in watch.events():
            if _names_its_wait(event["object"]):
                named.setdefault(event["object"]["metadata"]["name"], at)
            if len(named) == len(pods):
                break
        delays = [(named[each["metadata"]["uid"]] - timestamps(each)["term"] - OVERDUE_MS) / 1000 for each in pods]

    yield Row(f"Share of a core in the {seconds} s after {size.pods} deletions", "%", [share], target=at_most(5))
    yield Row("Overdue to a stored record that names the wait", "s", delays, target=at_most(3), statistic="max")
    yield Row("Peak RSS plus maps", "MiB", [memory])
