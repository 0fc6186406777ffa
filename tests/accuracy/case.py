"""The words in which a case is written."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Container:
    command: str
    name: str = "app"
    # It is ready once the first port accepts or, if it has none, once the file exists.
    ports: tuple[int, ...] = (8080,)
    ready_file: str = "/tmp/ready"
    wrapper: str = "{}"  # what the image starts, with the command in place of the braces
    signal: str = "SIGTERM"  # the image's STOPSIGNAL
    sleep: int = 0  # in the preStop hook
    hook: str = ""  # a preStop script, which runs after that sleep
    native_sidecar: bool = False
    cpu_request: str = ""
    cpu_limit: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    more: Json = field(default_factory=dict)  # other fields, by their Kubernetes names

    def but(self, **changes: Any) -> "Container":
        """A copy with these fields changed. A name in capitals sets a variable."""
        env = {name: str(changes.pop(name)) for name in list(changes) if name.isupper()}
        return replace(self, env={**self.env, **env}, **changes)


@dataclass(frozen=True)
class Workload:
    containers: tuple[Container, ...]
    name: str = "app"
    grace: int = 30
    takes: int = 0  # the annotation ebbtrace.io/expected-shutdown, in seconds
    replicas: int = 1
    recreate: bool = False  # a rollout starts the new pod only after the old one has gone
    host_network: bool = False
    deadline: int = 0  # a Job's activeDeadlineSeconds
    patches: tuple[Json, ...] = ()  # kubectl applies these before the first pod starts


def pod(*containers: Container, **options: Any) -> Workload:
    return Workload(containers, **options)


@dataclass(frozen=True)
class Load:
    """A client on the other node. It has either a rate or connections."""

    protocol: str = "http"  # see client/protocols.py
    port: int = 8080
    seconds: float = 0  # how long each request lasts
    rate: float = 0  # new connections a second, each for one request
    connections: int = 0  # that it keeps, and opens again when they end
    pause: float = 0  # between two requests on one of those
    to: str = ""  # a server that runs beside the workload; by default, the workload's Service


class Stop(Enum):
    ROLLOUT = "rollout"
    DRAIN = "drain"
    QUIET_ROLLOUT = "rollout, client quiet"  # it sends nothing from before the deletion until the pod has gone
    NEW_SANDBOX = "new sandbox, rollout"
    RESTART = "restart, or else rollout"
    JOB_DEADLINE = "Job's deadline"


class Loss(Enum):
    REQUESTS = "requests fail"
    JOBS = "jobs are lost"
    TIME = "the grace period runs out"
    RESTART = "the container is restarted"


@dataclass(frozen=True)
class RootCause:
    """What the stop really loses, and what a right answer says of it."""

    loss: Loss | None
    codes: tuple[str, ...] = ()  # it has a cause or harm with one of these
    waits: tuple[str, ...] = ()  # which names each of these
    container: str = ""
    reason: str = ""  # the special case of that code
    needs_sleep: bool = False  # it has seen that clients came after the deletion
    # If the twin's code differs, one of these remedies describes that change, and `ebb fix` names the setting.
    remedies: tuple[str, ...] = ()
    setting: str = ""


@dataclass(frozen=True)
class Case:
    name: str
    story: str
    workload: Workload
    load: tuple[Load, ...] = ()
    cause: RootCause | None = None
    repaired: Workload | None = None  # the workload of its twin, whose stop loses nothing
    stop: Stop = Stop.ROLLOUT
    lag: int = 0  # the Service's endpoints follow the pods this many seconds late
    ingress: bool = False  # the load goes through traefik
    beside: tuple[Container, ...] = ()  # servers in pods of their own; $NAME is the address of each
    monitor: Container | None = None  # calls $APP, the pod's own address, and is no client
    neighbour: "Case | None" = None  # its workload is stopped too
    stops: int = 1  # if ebbtrace can be right by luck, it must be right this many times in a row

    @property
    def loss(self) -> Loss | None:
        return self.cause.loss if self.cause else None

    @property
    def has_clients(self) -> bool:
        return any(not load.to for load in self.load)

    @property
    def workloads(self) -> list[Workload]:
        return [self.workload, *([replace(self.neighbour.workload, name="neighbour")] if self.neighbour else [])]

    def twin(self) -> "Case":
        assert self.repaired, f"{self.name} has no repair"
        return replace(self, name=f"{self.name}-repaired", story=f"The repair of {self.name}.", workload=self.repaired,
                       cause=None, repaired=None, stops=1, neighbour=self.neighbour and self.neighbour.twin())
