"""Follows every pod of the lab with one watch, so that no case polls the API server or misses a pod's last state."""

import http.client
import json
import threading
from dataclasses import dataclass

from harness import lab

from .case import Json


@dataclass
class Pod:
    latest: Json
    deadline: str = ""  # the end of its grace period, which the kubelet's final delete overwrites
    gone: bool = False

    @property
    def name(self) -> str:
        return str(self.latest["metadata"]["name"])

    @property
    def uid(self) -> str:
        return str(self.latest["metadata"]["uid"])

    @property
    def labels(self) -> Json:
        return dict(self.latest["metadata"].get("labels", {}))

    @property
    def node(self) -> str:
        return str(self.latest["spec"].get("nodeName", ""))

    @property
    def address(self) -> str:
        return str(self.latest["status"]["podIP"])

    @property
    def statuses(self) -> list[Json]:
        status = self.latest["status"]
        return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]

    @property
    def restarted(self) -> bool:
        return any(each["restartCount"] or each["lastState"] for each in self.statuses)

    @property
    def ready(self) -> bool:
        conditions = {each["type"]: each["status"] for each in self.latest["status"].get("conditions", [])}
        return conditions.get("Ready") == "True" and not self.deadline and not self.gone

    def crash(self) -> str:
        """The last words of a container that has failed by itself."""
        ends = (each[key].get("terminated", {}) for each in self.statuses for key in ("state", "lastState"))
        return next((f"{self.name} exited {end['exitCode']}: {end.get('message', '')}"
                     for end in ends if end.get("exitCode")), "")


class Pods:
    def __init__(self) -> None:
        self._by_uid: dict[str, Pod] = {}
        threading.Thread(target=self._watch, daemon=True).start()

    def of(self, namespace: str) -> list[Pod]:
        return [pod for pod in list(self._by_uid.values()) if pod.latest["metadata"]["namespace"] == namespace]

    def _watch(self) -> None:
        connection = http.client.HTTPSConnection(lab.ADDRESS, context=lab.tls())
        connection.request("GET", "/api/v1/pods?watch=true&timeoutSeconds=86400")
        for event in map(json.loads, connection.getresponse()):
            latest = event["object"]
            pod = self._by_uid.setdefault(latest["metadata"]["uid"], Pod(latest))
            pod.latest = latest
            if latest["metadata"].get("deletionGracePeriodSeconds"):
                pod.deadline = pod.deadline or latest["metadata"]["deletionTimestamp"]
            pod.gone = event["type"] == "DELETED"
