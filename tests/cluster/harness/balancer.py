"""A load balancer that follows a Service's EndpointSlices late, and clients that count their failures."""

import collections
import itertools
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from .api import api
from .servers import PORT


class Load:
    """Sends requests to the Service's ready endpoints, as they were `lag` seconds ago."""

    def __init__(self, service, lag, path="/100", per_second=40, ports=(PORT,), timeout=2):
        self.service, self.lag, self.path, self.interval = service, lag, path, 1 / per_second
        self.ports, self.timeout = ports, timeout
        self.results = collections.Counter()
        # The results other than "ok", by address and port.
        self.failures = collections.defaultdict(collections.Counter)
        self._history, self._done, self._lock = [(0, self._ready())], threading.Event(), threading.Lock()
        self._pool = ThreadPoolExecutor(200)

    def __enter__(self):
        self._loops = [self._pool.submit(self._follow), self._pool.submit(self._send)]
        return self

    def __exit__(self, *_):
        self._done.set()
        for loop in self._loops:
            loop.result()
        self._pool.shutdown()

    def targets(self):
        return [ready for at, ready in self._history if at <= time.monotonic() - self.lag][-1]

    def _ready(self):
        slices = api.list("EndpointSlice", labelSelector=f"kubernetes.io/service-name={self.service}")
        return sorted(each["addresses"][0] for one in slices for each in one["endpoints"] or []
                      if each["conditions"]["ready"])

    def _follow(self):
        while not self._done.wait(0.05):
            if (ready := self._ready()) != self._history[-1][1]:
                self._history.append((time.monotonic(), ready))

    def _send(self):
        for turn in itertools.count():
            if self._done.wait(self.interval):
                return
            if targets := self.targets():
                for port in self.ports:
                    self._pool.submit(self._request, targets[turn % len(targets)], port)

    def _request(self, address, port):
        try:
            with socket.create_connection((address, port), timeout=self.timeout) as connection:
                connection.sendall(f"GET {self.path} HTTP/1.0\r\n\r\n".encode())
                result = "ok" if b"200" in connection.makefile("rb").read() else "cut"
        except ConnectionRefusedError:
            result = "refused"
        except (ConnectionResetError, BrokenPipeError):
            result = "reset"
        except OSError:
            result = "unreachable"
        with self._lock:
            self.results[result] += 1
            if result != "ok":
                self.failures[address, port][result] += 1
