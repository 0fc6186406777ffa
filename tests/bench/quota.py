"""How soon a deleted pod's quota admits the next pod, under each --quota-release."""

from collections import defaultdict
from collections.abc import Iterator

from harness import Agent, Controller, api, timestamps, wait_for, wait_until_gone, workload
from harness.lab import cni_plugin
from harness.pods import await_pods
from harness.quotas import Tenant

from . import meters
from .rows import Row, times_peer
from .sizes import Size
from .watch import Watch

CPU = "100m"
SLOW_CNI = 'case "$CNI_COMMAND $CNI_ARGS" in DEL*K8S_POD_NAME=exits*) sleep 5 ;; esac'


def _admission(name: str, command: list[str], grace: int | None) -> float:
    """Seconds from the delete request until the next pod's gate is removed."""
    with Tenant() as tenant:
        tenant.quota(CPU, CPU)
        old, = await_pods(tenant.pod(name, CPU, command))
        new = tenant.pod("new", CPU)
        watch = Watch(f"/api/v1/namespaces/{tenant.name}/pods", "new")
        began = meters.boot_ms()
        api.delete(old, grace)
        admitted = watch.first(lambda event: not event["object"]["spec"].get("schedulingGates"))
        wait_for(lambda: "ready" in timestamps(new))
        wait_until_gone(old)
    return (admitted - began) / 1000


def release(size: Size) -> Iterator[Row]:
    """From a pod's deletion to the admission of the next pod of its quota, under two policies"""
    samples: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    with Agent(), cni_plugin("slow", SLOW_CNI):
        for _ in range(size.rounds):
            for policy in ("exited", "gone"):
                with Controller(f"--quota-release={policy}", enable=["quota"]):
                    samples[policy, "exits"].append(_admission("exits", workload("clean"), None))
                    samples[policy, "forced"].append(_admission("forced", workload("never-exit"), 0))
    yield Row("The pod exits at once, and the CNI takes 5 s", "s", samples["exited", "exits"],
              "the policy gone", samples["gone", "exits"], times_peer(1 / 2))
    yield Row("The pod is force-deleted, and runs for another 2 s", "s", samples["exited", "forced"],
              "the policy gone, which does not wait for it", samples["gone", "forced"])
