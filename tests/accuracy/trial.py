"""Stops one case once: starts its pods and its load, stops the pods, and asks both the clients and ebbtrace."""

import contextlib
import json
import math
import time
from collections.abc import Iterator
from dataclasses import replace

from harness import api, ebb, kubectl, run

from .answer import Answer
from .balancer import late_endpoints
from .case import Case, Load, Stop
from .manifests import SERVERS_NODE, STOPPED
from .namespace import Namespace
from .outcome import Outcome
from .pods import Pod
from .stops import STOPS, replace_sandboxes
from .truth import Truth, overran

# The load runs for this long before the stop, and after it.
WARM_SECONDS = 4
COOL_SECONDS = 1


class Trial:
    def __init__(self, case: Case, namespace: Namespace) -> None:
        self.case = case
        self.namespace = namespace
        self.manifests = namespace.manifests
        self.clients = {f"client-{number}": load for number, load in enumerate(case.load)}
        self.restarts = case.stop == Stop.RESTART

    def run(self) -> Outcome:
        with self.namespace, self.uncordoning():
            created = time.monotonic()
            self.start_servers()
            with self.running_clients(), self.balancer():
                self.warm_up()
                began = created if self.restarts else time.monotonic()
                stopped = STOPS[self.case.stop](self.namespace)
            return Outcome(self.truth(stopped), self.answer(began), tuple(pod.uid for pod in stopped),
                           time.clock_gettime_ns(time.CLOCK_BOOTTIME))

    @contextlib.contextmanager
    def uncordoning(self) -> Iterator[None]:
        try:
            yield
        finally:
            if self.case.stop == Stop.DRAIN:
                kubectl("uncordon", SERVERS_NODE)

    def start_servers(self) -> None:
        for server in self.case.beside:
            self.namespace.start_beside(server)
        for workload in self.case.workloads:
            self.namespace.start(workload, self.case.stop)
        replicas = sum(workload.replicas for workload in self.case.workloads)
        wait = self.namespace.wait if self.restarts else self.namespace.await_start
        wait("the workload", lambda: len(self.namespace.ready_pods()) == replicas or self.was_restarted())
        if self.case.stop == Stop.NEW_SANDBOX:
            replace_sandboxes(self.namespace)
        if self.case.monitor:
            self.namespace.publish("app", self.namespace.ready_pods()[0].address)
            self.namespace.start_beside(self.case.monitor)

    def was_restarted(self) -> bool:
        return self.restarts and any(pod.restarted for pod in self.namespace.pods(**STOPPED))

    def route(self, load: Load) -> tuple[str, int]:
        if load.to:
            return self.namespace.addresses[load.to], load.port
        if self.case.ingress:
            self.namespace.create(self.manifests.ingress(load.port))
            return api.get("Service", "traefik", "ingress")["spec"]["clusterIP"], 80
        return api.get("Service", "app", self.namespace.name)["spec"]["clusterIP"], load.port

    @contextlib.contextmanager
    def running_clients(self) -> Iterator[None]:
        if self.case.has_clients:
            self.namespace.create(self.manifests.service(self.case))
        for name, load in self.clients.items():
            self.namespace.create(self.manifests.client(name, load, *self.route(load)))
        yield
        time.sleep(COOL_SECONDS)
        self.namespace.tell("end")
        self.namespace.wait("the clients to end", lambda: self.all_clients_noted("done"))

    def balancer(self) -> contextlib.AbstractContextManager[None]:
        if not self.case.lag:
            return contextlib.nullcontext()
        return late_endpoints(self.case.lag, lambda: [pod.address for pod in self.namespace.ready_pods()],
                              lambda addresses: api.apply(self.manifests.endpoints(self.case, addresses)))

    def all_clients_noted(self, line: str) -> bool:
        return all(line in self.namespace.ledger(client) for client in self.clients)

    def warm_up(self) -> None:
        self.namespace.wait("the clients to be served", lambda: self.all_clients_noted("ready"))
        time.sleep(WARM_SECONDS)
        assert not (early := self.truth([])).failed, f"requests failed before the stop: {early}"

    def truth(self, stopped: list[Pod]) -> Truth:
        writers = [*self.clients, *(pod.name for pod in stopped)]
        return Truth.of([line for writer in writers for line in self.namespace.ledger(writer)],
                        any(overran(pod.statuses, pod.deadline) for pod in stopped if pod.deadline),
                        self.was_restarted())

    def answer(self, began: float) -> Answer:
        """Asks as a pipeline would: of the workload after a rollout, and of the node after a drain."""
        subject = {Stop.DRAIN: f"node/{SERVERS_NODE}", Stop.JOB_DEADLINE: "job/app"}.get(self.case.stop, "deploy/app")
        options = [f"--namespace={self.namespace.name}", "--output=json"]
        since = math.ceil(time.monotonic() - began) + WARM_SECONDS
        idle = [] if self.case.has_clients else ["--allow-idle"]
        verify = run("ebb", "verify", subject, f"--since={since}s", "--wait=20s", *idle, *options, check=False)
        assert verify.stdout, f"ebb verify gave no answer: {verify.stderr}"
        records = json.loads(ebb("list", f"ns/{self.namespace.name}", "--output=json"))
        drain = json.loads(ebb("why", subject, "--output=json")) if self.case.stop == Stop.DRAIN else None
        return self.with_fix(Answer.of(verify.returncode, records, drain))

    def with_fix(self, answer: Answer) -> Answer:
        """A Job has been deleted by now, and its template could not be patched."""
        names = [] if self.case.stop == Stop.JOB_DEADLINE else [workload.name for workload in self.case.workloads]

        def fix(name: str, *options: str) -> str:
            return str(ebb("fix", f"deploy/{name}", f"--namespace={self.namespace.name}", *options))
        return replace(answer, patches={name: json.loads(fix(name, "--output=json")) for name in names},
                       plan="".join(map(fix, names)))
