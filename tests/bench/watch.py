"""When a client of the API first hears of a change."""

import http.client
import json
import queue
import threading
from collections.abc import Callable

from harness import api, lab

from .meters import boot_ms
from .rows import Json


class Watch:
    """Of one object, from now until it is deleted or the lab ends. Events are stamped as they arrive, unparsed."""

    def __init__(self, collection: str, name: str) -> None:
        self._events: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
        path = f"{collection}?fieldSelector=metadata.name%3D{name}&resourceVersion="
        version = api.request("GET", path + "0")["metadata"]["resourceVersion"]
        self._connection = http.client.HTTPSConnection(lab.ADDRESS, context=lab.tls())
        self._connection.request("GET", f"{path}{version}&watch=true")
        threading.Thread(target=self._read, args=[self._connection.getresponse()], daemon=True).start()

    def _read(self, response: http.client.HTTPResponse) -> None:
        for line in response:
            self._events.put((boot_ms(), line))
            if line.startswith(b'{"type":"DELETED"'):
                break
        self._connection.close()

    def first(self, matches: Callable[[Json], bool]) -> float:
        """The boot clock's milliseconds at the next such event."""
        while True:
            at, line = self._events.get(timeout=120)
            if matches(json.loads(line)):
                return at

    def deleted(self) -> float:
        return self.first(lambda event: bool(event["type"] == "DELETED"))
