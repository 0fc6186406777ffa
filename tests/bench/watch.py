"""When a client of the API first hears of a change."""

import http.client
import json
import queue
import threading
from collections.abc import Callable, Iterator

from harness import api, lab

from .meters import boot_ms
from .rows import Json


class Watch:
    """Of one object or all, from now until a deletion or the lab's end. Events are stamped on arrival, unparsed."""

    def __init__(self, collection: str, name: str = "") -> None:
        self._events: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
        selector = f"metadata.name%3D{name}" if name else ""
        path = f"{collection}?fieldSelector={selector}&resourceVersion="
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

    def events(self) -> Iterator[tuple[float, Json]]:
        """Each with the boot clock's milliseconds at its arrival."""
        while True:
            at, line = self._events.get(timeout=120)
            yield at, json.loads(line)

    def first(self, matches: Callable[[Json], bool]) -> float:
        return next(at for at, event in self.events() if matches(event))

    def deleted(self) -> float:
        return self.first(lambda event: bool(event["type"] == "DELETED"))
