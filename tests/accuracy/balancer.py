"""Makes a Service's endpoints late by a known time.

kube-proxy and traefik are late by anything from nothing to a few seconds, so a fault that needs a late client would
occur only sometimes. They still carry every request here. Only the news of a change is held back, as a cloud's
balancer or a busy control plane holds it.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def late_endpoints(lag: float, ready: Callable[[], list[str]],
                   publish: Callable[[list[str]], object]) -> Iterator[None]:
    """Publishes the addresses that were ready `lag` seconds ago. Leaves only when it has caught up."""
    leaving = threading.Event()

    def follow() -> None:
        latest = ready()
        publish(latest)
        due: list[tuple[float, list[str]]] = []
        while due or not leaving.is_set():
            if (addresses := ready()) != latest:
                latest = addresses
                due.append((time.monotonic() + lag, addresses))
            if due and due[0][0] <= time.monotonic():
                publish(due.pop(0)[1])
            time.sleep(0.05)

    with ThreadPoolExecutor(1) as thread:
        following = thread.submit(follow)
        try:
            yield
        finally:
            leaving.set()
            following.result()
