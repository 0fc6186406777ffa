"""Turns a case into Kubernetes objects."""

import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from .case import Case, Container, Json, Load, Stop, Workload

CLIENTS_NODE = "node-a"
SERVERS_NODE = "node-b"
HOSTNAME = "kubernetes.io/hostname"
STOPPED = {"stopped": "true"}
VARIABLES = {
    "PATH": "/usr/bin:/usr/sbin:/compiled:/bin", "HOME": "/tmp", "LEDGER": "/ledger/$(POD)",
    "PYTHONDONTWRITEBYTECODE": "1", "WORKLOAD_LOG": "/dev/null",
}


def image_for(signal: str) -> str:
    return f"lab.local/accuracy:{signal.lower()}"


@dataclass(frozen=True)
class Manifests:
    namespace: str
    folders: Mapping[str, Path]  # of the node, by their paths in each container
    beside: Collection[str]  # the names of the servers beside the workload

    def metadata(self, name: str, **more: object) -> Json:
        return {"name": name, "namespace": self.namespace, **more}

    def workload(self, workload: Workload, stop: Stop) -> Json:
        labels = {"app": workload.name}
        annotations = {"ebbtrace.io/expected-shutdown": f"{workload.takes}s"} if workload.takes else {}
        spec = self.pod_spec(workload.containers) | {"terminationGracePeriodSeconds": workload.grace,
                                                     "hostNetwork": workload.host_network}
        spec |= one_on_each_node(labels) if stop == Stop.DRAIN else on_node(SERVERS_NODE)
        template = {"metadata": {"labels": labels | STOPPED, "annotations": annotations}, "spec": spec}
        if stop == Stop.JOB_DEADLINE:
            spec["restartPolicy"] = "Never"
            return {"apiVersion": "batch/v1", "kind": "Job", "metadata": self.metadata(workload.name),
                    "spec": {"template": template, "activeDeadlineSeconds": workload.deadline}}
        strategy: Json = {"type": "Recreate"} if workload.recreate else {"rollingUpdate": {"maxSurge": "100%"}}
        return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": self.metadata(workload.name),
                "spec": {"template": template, "selector": {"matchLabels": labels}, "replicas": workload.replicas,
                         "strategy": strategy}}

    def address(self, name: str, address: str) -> Json:
        """A patch can repeat a container's variables, and is applied again where the addresses differ."""
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": self.metadata(name), "data": {"address": address}}

    def service(self, case: Case) -> Json:
        """One that lags has no selector, and gets its endpoints from balancer.py."""
        selector = {} if case.lag else {"selector": {"app": case.workload.name}}
        return {"kind": "Service", "metadata": self.metadata("app"), "spec": {"ports": ports_of(case), **selector}}

    def endpoints(self, case: Case, addresses: list[str]) -> Json:
        return {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
                "metadata": self.metadata("app", labels={"kubernetes.io/service-name": "app"}),
                "ports": ports_of(case),
                "endpoints": [{"addresses": [each], "conditions": {"ready": True}} for each in addresses]}

    def ingress(self, port: int) -> Json:
        path = {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "app", "port": {"number": port}}}}
        return {"kind": "Ingress", "metadata": self.metadata("app"),
                "spec": {"rules": [{"host": self.namespace, "http": {"paths": [path]}}]}}

    def bystander(self, container: Container) -> Json:
        """A pod that is not stopped: a client, a monitor, or a server that the workload needs."""
        return {"kind": "Pod", "metadata": self.metadata(container.name, labels={"beside": container.name}),
                "spec": self.pod_spec((container,)) | on_node(CLIENTS_NODE) | {"restartPolicy": "Never"}}

    def client(self, name: str, load: Load, address: str, port: int) -> Json:
        options = {"ledger": "$(LEDGER)", "address": address, "port": port, "host": self.namespace,
                   "protocol": load.protocol, "seconds": load.seconds, "rate": load.rate,
                   "connections": load.connections, "pause": load.pause}
        command = "python3 -m client " + " ".join(f"--{option}={value}" for option, value in options.items())
        return self.bystander(Container(command, name, cpu_request="50m", more={"startupProbe": None}))

    def pod_spec(self, containers: tuple[Container, ...]) -> Json:
        volumes = [{"name": path[1:], "hostPath": {"path": str(source)}} for path, source in self.folders.items()]
        return {"containers": [self.container(each) for each in containers if not each.native_sidecar],
                "initContainers": [self.container(each) | {"restartPolicy": "Always"}
                                   for each in containers if each.native_sidecar],
                "volumes": [*volumes, {"name": "shared", "emptyDir": {}}],
                "automountServiceAccountToken": False, "enableServiceLinks": False}

    def container(self, container: Container) -> Json:
        variables = VARIABLES | {**container.env}
        is_ready: Json = ({"tcpSocket": {"port": container.ports[0]}} if container.ports
                          else {"exec": {"command": ["test", "-e", container.ready_file]}})
        mounts = [{"name": path[1:], "mountPath": path, "readOnly": path != "/ledger"} for path in self.folders]
        return {
            "name": container.name,
            "image": image_for(container.signal),
            "command": shlex.split(container.wrapper.format(container.command)),
            "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
                    *({"name": name.upper(), "valueFrom": {"configMapKeyRef": {"name": name, "key": "address"}}}
                      for name in self.beside),
                    *({"name": name, "value": value} for name, value in variables.items())],
            "ports": [{"containerPort": port} for port in container.ports],
            "resources": {"requests": {"cpu": container.cpu_request or "0"},
                          "limits": {"cpu": container.cpu_limit} if container.cpu_limit else {}},
            "lifecycle": pre_stop(container),
            "startupProbe": is_ready | {"periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": 600},
            "volumeMounts": [*mounts, {"name": "shared", "mountPath": "/shared"}],
            "terminationMessagePolicy": "FallbackToLogsOnError",
            **container.more,
        }


def pre_stop(container: Container) -> Json:
    if container.hook:
        script = f"sleep {container.sleep}; {container.hook}" if container.sleep else container.hook
        return {"preStop": {"exec": {"command": ["sh", "-c", script]}}}
    return {"preStop": {"sleep": {"seconds": container.sleep}}} if container.sleep else {}


def ports_of(case: Case) -> list[Json]:
    protocols = {load.port: "UDP" if load.protocol == "dns" else "TCP" for load in case.load}
    return [{"name": f"port-{port}", "port": port, "protocol": protocol} for port, protocol in protocols.items()]


def on_node(node: str) -> Json:
    return {"nodeSelector": {HOSTNAME: node}}


def one_on_each_node(labels: Mapping[str, str]) -> Json:
    """It is only a preference, so that an evicted pod's replacement can join the other."""
    term = {"weight": 100, "podAffinityTerm": {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": labels}}}
    return {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}}
