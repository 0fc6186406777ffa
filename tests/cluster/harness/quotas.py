"""ElasticQuotas, and the pods that wait for them. Amounts are of CPU."""

import contextlib
import itertools
import json

from .api import api
from .colocation import existing, warnings_about
from .commands import ebb
from .pods import pod
from .waiting import wait_for

GATE = {"name": "ebbtrace.io/quota"}
PREFIX = "quota.scheduling.koordinator.sh/"

_serial = itertools.count()


def elastic_quota(name, namespace, low, high, labels=None, annotations=None):
    def prefixed(pairs):
        return {PREFIX + key: value for key, value in (pairs or {}).items()}

    return {
        "apiVersion": "scheduling.sigs.k8s.io/v1alpha1",
        "kind": "ElasticQuota",
        "metadata": {"name": name, "namespace": namespace, "labels": prefixed(labels),
                     "annotations": prefixed(annotations)},
        "spec": {"min": {"cpu": low}, "max": {"cpu": high}},
    }


class Tenant:
    """A new namespace. Its pods and quotas are removed when the `with` block ends."""

    def __init__(self):
        self.name = f"tenant-{next(_serial)}"
        self._owned = contextlib.ExitStack()

    def __enter__(self):
        api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}})
        wait_for(lambda: api.get("ServiceAccount", "default", self.name))
        return self

    def __exit__(self, *_):
        self._owned.close()

    def own(self, obj):
        return self._owned.enter_context(existing(obj))

    def quota(self, low, high, name=None, **metadata):
        """By default the one that the namespace's pods belong to."""
        return self.own(elastic_quota(name or self.name, self.name, low, high, **metadata))

    def pod(self, name, cpu, command=None, quota=None, grace=30, **spec):
        spec = {"schedulingGates": [GATE], "tolerations": [{"operator": "Exists"}], **spec}
        labels = {PREFIX + "name": quota} if quota else {}
        return self.own(pod(name, command, grace=grace, namespace=self.name, metadata={"labels": labels}, spec=spec,
                            resources={"requests": {"cpu": cpu}}))


def gated(a_pod):
    return GATE in api.refresh(a_pod)["spec"].get("schedulingGates", [])


def why_waiting(a_pod):
    """The notes of the pod's Events about the quota gate."""
    reason = "WaitingForQuota: "
    return [each.removeprefix(reason) for each in warnings_about(a_pod) if each.startswith(reason)]


def bound(a_pod):
    return api.refresh(a_pod)["spec"].get("nodeName")


def reported(quota, *figures):
    """Any of "used", "runtime", "request" and the other annotations; None for one not yet written."""
    current = api.refresh(quota)
    lists = {key.removeprefix(PREFIX): json.loads(value)
             for key, value in current["metadata"].get("annotations", {}).items()
             if key.removeprefix(PREFIX) in figures}
    lists["used"] = current.get("status", {}).get("used", {})
    return [lists.get(figure, {}).get("cpu") for figure in figures]


def explain(a_pod, *flags):
    return ebb("explain", f"pod/{a_pod['metadata']['name']}", "-n", a_pod["metadata"]["namespace"], *flags)


def explanation(a_pod):
    return json.loads(explain(a_pod, "-o", "json"))
