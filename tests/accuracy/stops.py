"""The kinds of stop. Each returns when it is over, with the pods that it stopped."""

import time
from collections.abc import Callable

from harness import api, kubectl, lab

from .case import Stop
from .manifests import SERVERS_NODE, STOPPED
from .namespace import Namespace
from .pods import Pod

# Long enough for a request that has just been sent to end.
FALL_QUIET_SECONDS = 1
# Every case that is restarted at all is restarted within this time of its cue.
RESTART_SECONDS = 30


def await_gone(namespace: Namespace, pods: list[Pod]) -> list[Pod]:
    namespace.wait("the old pods to go", lambda: all(pod.gone for pod in pods))
    return pods


def roll_out(namespace: Namespace) -> list[Pod]:
    old = namespace.ready_pods()
    for deployment in api.list("Deployment", namespace.name):
        api.patch(deployment, {"spec": {"template": {"metadata": {"annotations": {"revision": "2"}}}}})
    await_gone(namespace, old)
    namespace.wait("the new pods", lambda: len(namespace.ready_pods()) == len(old))
    return old


def roll_out_quietly(namespace: Namespace) -> list[Pod]:
    namespace.tell("quiet")
    time.sleep(FALL_QUIET_SECONDS)
    old = roll_out(namespace)
    namespace.tell("quiet", on=False)
    return old


def drain(namespace: Namespace) -> list[Pod]:
    evicted = [pod for pod in namespace.ready_pods() if pod.node == SERVERS_NODE]
    kubectl("drain", SERVERS_NODE, "--ignore-daemonsets", "--delete-emptydir-data")
    return await_gone(namespace, evicted)


def provoke_restart(namespace: Namespace) -> list[Pod]:
    """That nothing happens can only be waited out. The pod is then rolled, so that `verify` has a stop to judge."""
    pod = namespace.pods(**STOPPED)[0]
    namespace.tell(f"{pod.name}.sick")
    end = time.monotonic() + RESTART_SECONDS
    namespace.wait("the restart", lambda: pod.restarted or time.monotonic() > end)
    return [pod] if pod.restarted else roll_out(namespace)


def await_job(namespace: Namespace) -> list[Pod]:
    """A Job that has ended is deleted, as its CronJob would do."""
    job = api.get("Job", "app", namespace.name)
    namespace.wait("the Job to end", lambda: any(each["type"] in ("Complete", "Failed")
                                                 for each in api.refresh(job)["status"].get("conditions", [])))
    kubectl("delete", "job/app", "--namespace", namespace.name)
    return await_gone(namespace, namespace.pods(**STOPPED))


def replace_sandboxes(namespace: Namespace) -> None:
    """Kills each pod's pause process, so that the kubelet gives the pod a new network namespace."""
    ctr = ["ctr", "--namespace=k8s.io"]
    pods = namespace.ready_pods()
    for pod in pods:
        is_sandbox = f'labels."io.kubernetes.pod.uid"=={pod.uid},labels."io.cri-containerd.kind"==sandbox'
        sandbox = lab.on(pod.node, *ctr, "containers", "list", "--quiet", is_sandbox).stdout.strip()
        lab.on(pod.node, *ctr, "tasks", "kill", "--signal=KILL", sandbox)
    namespace.wait("the new sandboxes", lambda: all(pod.restarted and pod.ready for pod in pods))


STOPS: dict[Stop, Callable[[Namespace], list[Pod]]] = {
    Stop.ROLLOUT: roll_out, Stop.QUIET_ROLLOUT: roll_out_quietly, Stop.NEW_SANDBOX: roll_out, Stop.DRAIN: drain,
    Stop.RESTART: provoke_restart, Stop.JOB_DEADLINE: await_job,
}
