"""Nodes without machines, and the objects that others keep for each node."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

from .api import ApiError, api
from .lab import NODE
from .waiting import wait_for

LEASES = "kube-node-lease"
NFD_LABEL = "nfd.node.kubernetes.io/node-name"
HOSTNAME = "kubernetes.io/hostname"

# Stand-ins, with any contents, for the definitions of other projects.
DEFINITIONS = {
    "NodeMetric": ("slo.koordinator.sh/v1alpha1", "nodemetrics", "Cluster"),
    "NodeSLO": ("slo.koordinator.sh/v1alpha1", "nodeslos", "Cluster"),
    "NodeResourceTopology": ("topology.node.k8s.io/v1alpha2", "noderesourcetopologies", "Cluster"),
    "NodeFeature": ("nfd.k8s-sigs.io/v1alpha1", "nodefeatures", "Namespaced"),
    "CiliumNode": ("cilium.io/v2", "ciliumnodes", "Cluster"),
    "BlockAffinity": ("crd.projectcalico.org/v1", "blockaffinities", "Cluster"),
    "NodeClaim": ("karpenter.sh/v1", "nodeclaims", "Cluster"),
    "Widget": ("example.com/v1", "widgets", "Namespaced"),
    "Gadget": ("other.example.com/v2beta1", "gadgets", "Cluster"),
}
DELETED_KINDS = ["Lease", "CSINode", "NodeMetric", "NodeSLO", "NodeResourceTopology", "NodeFeature"]

WIDGET_RULE = """
rules:
- group: example.com
  kind: Widget
  node: {field: spec.node}
  action: Delete
"""

_made = []


def define(*kinds):
    for kind in kinds:
        api_version, plural, scope = DEFINITIONS[kind]
        group, version = api_version.split("/")
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        api.apply({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}},
            "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
                     "versions": [{"name": version, "served": True, "storage": True, "schema": schema}]},
        })
    for kind in kinds:
        wait_for(lambda: api.list(kind) is not None, f"{kind} to be served")


def ago(seconds):
    return (datetime.now(timezone.utc) - timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def make(kind, name, metadata=None, **fields):
    """Creates an object that `tidy` will remove."""
    if kind in DEFINITIONS:
        fields["apiVersion"] = DEFINITIONS[kind][0]
    _made.append(made := api.create({"kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}))
    return made


def node(name, hostname=None):
    return make("Node", name, {"labels": {HOSTNAME: hostname or name}})


def lease(name, age=3600, seconds=40, **metadata):
    return make("Lease", name, {"namespace": LEASES, **metadata},
                spec={"holderIdentity": name, "leaseDurationSeconds": seconds, "renewTime": ago(age)})


def csi_node(name, **metadata):
    return make("CSINode", name, metadata, spec={"drivers": [{"name": "disk.example.com", "nodeID": name}]})


def tracer(name, age, **status):
    return make("NodeTracer", name, apiVersion="ebbtrace.io/v1alpha1", spec={"node": {"name": name}},
                status={"heartbeatAt": ago(age), **status})


def litter(name):
    """One object of each kind that the built-in rules delete."""
    return [lease(name), csi_node(name), *(make(kind, name) for kind in DELETED_KINDS[2:5]),
            make("NodeFeature", f"features-{name}", {"labels": {NFD_LABEL: name}})]


def owned_by(owner):
    return [{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"],
             "uid": owner["metadata"]["uid"]}]


def in_parallel(action, items):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(action, items))


def surviving(*objects):
    return [obj for obj in objects if api.refresh(obj)]


def intact(*objects):
    """Whether none of them has been deleted, or is being deleted."""
    return all((now := api.refresh(obj)) and "deletionTimestamp" not in now["metadata"] for obj in objects)


def tidy():
    def remove(obj):
        assert obj["metadata"]["name"] != NODE
        with contextlib.suppress(ApiError):
            if api.delete(obj, grace=0).get("metadata", {}).get("finalizers"):
                api.patch(obj, {"metadata": {"finalizers": None}})

    in_parallel(remove, _made)
    _made.clear()


class Operator:
    """An administrator with a token, whose `ebb` can therefore go through a Proxy."""

    def __init__(self, folder):
        self.kubeconfig = folder / "kubeconfig"

    def authorize(self):
        account = {"kind": "ServiceAccount", "name": "default", "namespace": "default"}
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
        make("ClusterRoleBinding", "operator", roleRef=role, subjects=[account])
        review = {"user": "system:serviceaccount:default:default", "resourceAttributes": {"verb": "delete"}}
        wait_for(lambda: api.create({"kind": "SubjectAccessReview", "metadata": {}, "spec": review})
                 ["status"]["allowed"])
        self.kubeconfig.write_text(json.dumps({
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "operator"}}],
            "clusters": [{"name": "lab", "cluster": {"certificate-authority": "/run/lab/pki/ca.crt"}}],
            "users": [{"name": "operator", "user": {"token": api.token_for("default", "default")}}],
        }))
