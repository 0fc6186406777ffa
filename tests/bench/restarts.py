"""What a node full of containers in a crash loop costs."""

import time
from collections.abc import Iterator

from harness import api, pod, start_pods, wait_for, workload

from . import meters
from .agent import installed_agent
from .rows import Row, at_most
from .sizes import Size

RECORDS = "containerrestarts.ebbtrace.io"


def _restarts() -> int:
    return sum(status["restartCount"] for each in api.list("Pod", "default", resourceVersion="0")
               for status in each["status"].get("containerStatuses", []))


def loops(size: Size) -> Iterator[Row]:
    """The agent's CPU and writes while a liveness probe restarts every container"""
    probe = {"tcpSocket": {"port": 8080}, "periodSeconds": 1, "failureThreshold": 3, "initialDelaySeconds": 5}
    with installed_agent() as agent:
        pid, seconds = agent.process.pid, 2 * size.idle_seconds
        start_pods(*(pod(f"pod-{i}", workload("clean"), livenessProbe=probe) for i in range(size.pods)))
        wait_for(lambda: api.list("ContainerRestart"))
        restarts, writes = _restarts(), meters.api_writes()[RECORDS]
        began, used = time.monotonic(), meters.cpu_seconds(pid)
        time.sleep(seconds)
        elapsed = time.monotonic() - began
        share = 100 * (meters.cpu_seconds(pid) - used) / elapsed
        restarts, writes = _restarts() - restarts, meters.api_writes()[RECORDS] - writes

    yield Row(f"Restarts of {size.pods} containers in {seconds} s", "", [restarts])
    yield Row("Share of a core", "%", [share], target=at_most(2))
    yield Row("Writes of ContainerRestarts in a second", "", [writes / elapsed], target=at_most(1))
