"""The namespace of one stop: its objects, its pods and its ledgers."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

from harness import api, kubectl, wait_for

from .case import Container, Json, Stop, Workload
from .cluster import SCRATCH
from .manifests import STOPPED, Manifests
from .pods import Pod, Pods

# Many servers start at once, on few cores.
TIMEOUT = 180


class Namespace:
    def __init__(self, name: str, programs: Mapping[str, Path], pods: Pods) -> None:
        self.name = name
        self.folder = SCRATCH / name
        self._all_pods = pods
        self.addresses: dict[str, str] = {}
        self.manifests = Manifests(name, {**programs, "/ledger": self.folder}, self.addresses)
        self._created: list[Json] = []

    def __enter__(self) -> "Namespace":
        self.folder.mkdir()
        self.folder.chmod(0o777)
        api.create({"kind": "Namespace", "metadata": {"name": self.name}})
        wait_for(lambda: api.get("ServiceAccount", "default", self.name), timeout=TIMEOUT, interval=0.2)
        return self

    def __exit__(self, *_: object) -> None:
        """Deleting the namespace itself would cost the API server a request for each kind that it knows."""
        for created in self._created:
            if created["kind"] != "Pod" and api.refresh(created):
                api.delete(created)
        wait_for(self._hurry_pods, "its pods to go", TIMEOUT, interval=1)

    def _hurry_pods(self) -> bool:
        return not api.request("DELETE", f"/api/v1/namespaces/{self.name}/pods", {"gracePeriodSeconds": 1})["items"]

    def create(self, manifest: Json) -> Json:
        self._created.append(api.create(manifest))
        return self._created[-1]

    def pods(self, **labels: str) -> list[Pod]:
        return [pod for pod in self._all_pods.of(self.name) if labels.items() <= pod.labels.items()]

    def ready_pods(self, **labels: str) -> list[Pod]:
        """Those of the workloads."""
        return [pod for pod in self.pods(**STOPPED, **labels) if pod.ready]

    def wait(self, what: str, condition: Callable[[], object]) -> None:
        wait_for(condition, what, TIMEOUT, interval=0.1)

    def await_start(self, what: str, condition: Callable[[], object]) -> None:
        """Gives up as soon as a container fails."""
        def has_started() -> object:
            if crashes := [pod.crash() for pod in self.pods() if pod.crash() and not pod.ready]:
                raise RuntimeError(crashes[0])
            return condition()
        self.wait(what, has_started)

    def start_beside(self, server: Container) -> None:
        self.create(self.manifests.bystander(server))
        self.await_start(server.name, lambda: any(pod.ready for pod in self.pods(beside=server.name)))
        self.publish(server.name, self.pods(beside=server.name)[0].address)

    def publish(self, name: str, address: str) -> None:
        self.create(self.manifests.address(name, address))
        self.addresses[name] = address

    def start(self, workload: Workload, stop: Stop) -> None:
        manifest = self.manifests.workload(workload, stop)
        for patch in workload.patches:
            manifest = json.loads(kubectl("patch", "--local", "--filename=-", "--output=json", "--patch",
                                          json.dumps(patch), input=json.dumps(manifest)))
        self.create(manifest)

    def ledger(self, pod: str) -> list[str]:
        file = self.folder / pod
        return file.read_text().splitlines() if file.exists() else []

    def tell(self, cue: str, on: bool = True) -> None:
        """A cue is a file that the programs look for."""
        if on:
            (self.folder / cue).touch()
        else:
            (self.folder / cue).unlink()
