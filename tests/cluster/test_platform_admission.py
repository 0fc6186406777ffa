# lab: --no-kubelet
"""The chart under the admission rules of managed platforms."""

import json

import yaml

from harness import REPO, api, chart, component, helm, run, wait_for

# GKE starts its API server with this rule.
GKE_RULE = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": [{
    "name": "ResourceQuota",
    "configuration": {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "ResourceQuotaConfiguration",
                      "limitedResources": [{"resource": "pods", "matchScopes": [
                          {"scopeName": "PriorityClass", "operator": "In", "values": ["system-node-critical"]}]}]}}]}
NODES = {"plain": {}, "gpu": {"pool": "gpu"}, "fargate": {"eks.amazonaws.com/compute-type": "fargate"},
         "virtual": {"type": "virtual-kubelet"}, "windows": {"kubernetes.io/os": "windows"}}


def install(**agent):
    helm("upgrade", "--install", "ebbtrace", chart.CHART, "--create-namespace", "--values=-", *chart.IN_NAMESPACE,
         input=json.dumps({"agent": agent, "controller": {"enabled": False}}))


def nodes_with_an_agent():
    return {each["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
            ["nodeSelectorTerms"][0]["matchFields"][0]["values"][0]
            for each in chart.pods_of("agent") if "deletionTimestamp" not in each["metadata"]}


def test_the_agent_is_admitted_under_the_quota_rule_of_gke_and_only_where_it_can_run(tmp_path):
    (tmp_path / "admission.json").write_text(json.dumps(GKE_RULE))
    component("kube-apiserver").kill()
    run(REPO / "tests/lab/start", "kube-apiserver", f"--admission-control-config-file={tmp_path}/admission.json")
    critical = ["kubectl", "run", "critical", "--image=none", "--dry-run=server",
                '--overrides={"spec": {"priorityClassName": "system-node-critical"}}']
    wait_for(lambda: "insufficient quota" in run(*critical, check=False).stderr, timeout=60, interval=0.5)
    for name, labels in NODES.items():
        api.create({"apiVersion": "v1", "kind": "Node",
                    "metadata": {"name": name, "labels": {"kubernetes.io/os": "linux", **labels}}})
    install()
    wait_for(lambda: nodes_with_an_agent() == {"plain", "gpu"}, timeout=90)
    assert "0 of 2 nodes (and not meant to run on 3 more)" in run("ebb", "doctor", check=False).stdout

    term = {"matchExpressions": [{"key": "pool", "operator": "In", "values": ["gpu"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    install(affinity={"nodeAffinity": required})
    wait_for(lambda: nodes_with_an_agent() == {"gpu"})
    assert "0 of 1 node (and not meant to run on 4 more)" in run("ebb", "doctor", check=False).stdout


def test_on_openshift_the_ids_are_left_out_and_the_agent_may_be_privileged():
    def rendered(*flags):
        return [each for each in yaml.safe_load_all(helm("template", "ebbtrace", chart.CHART, *flags)) if each]

    for flags, on_openshift in ((), False), (("--api-versions=security.openshift.io/v1",), True):
        objects = rendered(*flags)
        [controller] = [each["spec"]["template"]["spec"] for each in objects if each["kind"] == "Deployment"]
        assert ("runAsUser" not in controller["securityContext"]) == on_openshift
        roles = [each["roleRef"]["name"] for each in objects if "roleRef" in each]
        assert ("system:openshift:scc:privileged" in roles) == on_openshift
