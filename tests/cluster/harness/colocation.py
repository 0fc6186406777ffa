"""Koordinator's objects, and Nodes without a kubelet to hang them on."""

import contextlib
import json
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pytest
import yaml

from .api import api
from .commands import run
from .lab import REPO
from .waiting import wait_for

NAMESPACE = "koordinator-system"
KINDS = ("NodeMetric", "NodeSLO")
DEFINITIONS = {"ours": REPO / "deploy/koordinator-crds", "koordinator": REPO.parent / "shared/koordinator-crds"}

_SUFFIXES = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "m": Decimal("0.001"), "k": 10**3, "M": 10**6, "G": 10**9, "": 1}


def number(quantity):
    suffix = next(suffix for suffix in _SUFFIXES if quantity.endswith(suffix))
    return Decimal(quantity.removesuffix(suffix)) * _SUFFIXES[suffix]


def define(whose, kinds=KINDS):
    """Installs "ours" or "koordinator"'s definitions, in place of any others."""
    if not DEFINITIONS[whose].is_dir():
        pytest.skip(f"Koordinator's own definitions are not in {DEFINITIONS[whose]}")
    undefine(kinds)
    for kind in kinds:
        file, = DEFINITIONS[whose].glob(f"*{kind.lower()}s.yaml")
        api.create(yaml.safe_load(file.read_text()))
    for kind in kinds:
        wait_for(lambda: api.list(kind) is not None, f"{kind} to be served")


def undefine(kinds=KINDS):
    for definition in api.list("CustomResourceDefinition"):
        if definition["spec"]["names"]["kind"] in kinds:
            api.delete(definition)
            wait_for(lambda: not api.refresh(definition))


@contextlib.contextmanager
def existing(obj):
    """Creates the object, and in the end removes whatever then has its name."""
    created = api.create(obj)
    try:
        yield created
    finally:
        if current := api.get(obj["kind"], created["metadata"]["name"], created["metadata"].get("namespace")):
            api.delete(current, grace=0)


def bare_node(name, **metadata):
    resources = {"cpu": "100", "memory": "120G", "pods": "110"}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, **metadata},
            "status": {"capacity": resources, "allocatable": resources}}


def companion(kind, name):
    return {"apiVersion": "slo.koordinator.sh/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": {}}


def configure(data):
    """Replaces the ConfigMap's data; values that are not text become JSON. None removes the ConfigMap."""
    api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
    if data is None:
        current = api.get("ConfigMap", "slo-controller-config", NAMESPACE)
        return current and api.delete(current)
    return api.apply({
        "apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "slo-controller-config", "namespace": NAMESPACE},
        "data": {key: value if isinstance(value, str) else json.dumps(value) for key, value in data.items()}})


def manager_lease(seconds):
    return {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
            "metadata": {"name": "koordinator-manager", "namespace": NAMESPACE},
            "spec": {"holderIdentity": "koord-manager-0", "leaseDurationSeconds": seconds}}


def seconds_ago(seconds):
    return (datetime.now(timezone.utc) - timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def lent(node, where="allocatable"):
    """The node's batch and mid resources, by their short names."""
    resources = api.get("Node", node)["status"][where]
    return {name.removeprefix("kubernetes.io/"): number(value) for name, value in resources.items()
            if name.startswith("kubernetes.io/")}


def warnings_about(obj):
    events = api.list("Event", fieldSelector=f"involvedObject.uid={obj['metadata']['uid']},type=Warning")
    return [f"{event['reason']}: {event['message']}" for event in events]


def doctor(topic):
    """What `ebb doctor` says about one topic, as "HEALTH: DETAIL"."""
    findings = json.loads(run("ebb", "doctor", "--output=json", check=False).stdout)
    return [f"{each['health']}: {each['detail']}" for each in findings if each["topic"] == topic]
