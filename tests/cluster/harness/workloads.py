"""Workloads in the namespace `shop`, and a user who may only view it."""

import json

from . import chart
from .api import api
from .commands import kubectl, run
from .pods import await_pods
from .waiting import wait_for

SHOP = ["-n", "shop"]


def open_shop():
    api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
    wait_for(lambda: api.get("ServiceAccount", "default", "shop"))


def create(kind, manifest, count, **spec):
    """`manifest` is that of a pod, and gives the workload its name."""
    name = manifest["metadata"]["name"]
    metadata = {"labels": {"app": name, "example.com/tier": kind},
                "annotations": manifest["metadata"].get("annotations", {})}
    return api.create({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "shop"},
                       "spec": {"selector": {"matchLabels": {"app": name}}, "replicas": count, **spec,
                                "template": {"metadata": metadata, "spec": manifest["spec"]}}})


def running(name, count):
    def listed():
        pods = [each for each in api.list("Pod", "shop", labelSelector=f"app={name}")
                if "deletionTimestamp" not in each["metadata"]]
        return len(pods) == count and pods

    return await_pods(*wait_for(listed))


def viewer_of_shop(kubeconfig):
    """Writes a kubeconfig whose user has the role `view` in `shop` and nothing else. Returns its options."""
    roles = [obj for obj in chart.render() if obj["metadata"]["name"] == "ebb-history-viewer"]
    api.apply(*roles)
    kubectl("create", "rolebinding", "team", "--clusterrole=view", "--user=team", *SHOP)
    config = json.loads(kubectl("config", "view", "--raw", "--flatten", "--output=json"))
    config["users"][0]["user"]["as"] = "team"
    config["contexts"][0]["context"]["namespace"] = "shop"
    kubeconfig.write_text(json.dumps(config))
    options = ["--kubeconfig", kubeconfig]
    wait_for(lambda: run("kubectl", "get", "workloadhistories", *options))
    assert "forbidden" in run("kubectl", "get", "podteardowns", *options, check=False).stderr
    return options
