"""Plays each drainer's marks against a real API server. The unit tests replay real Karpenter and the autoscaler."""

import json
import re

import pytest

from harness import (NODE, Agent, Controller, api, causes, ebb, holds_for, kubectl, pod, record_of, run, start_pod,
                     start_pods, wait_for, wait_until_gone, workload)
from harness.agents import CALM, metric
from harness.leftovers import ago, define
from harness.pods import pretend_running
from harness.records import why

PORT = 9465
KARPENTER = {"labels": {"karpenter.sh/nodepool": "default"}, "finalizers": ["karpenter.sh/termination"]}
CLUSTER_API = {"annotations": {"cluster.x-k8s.io/machine": "m-1"}}
DO_NOT_DISRUPT = {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}
TOLERATES_ALL = {"tolerations": [{"operator": "Exists"}]}


def tainted(key):
    return {"taints": [{"key": key, "effect": "NoSchedule"}]}


CORDON = {"unschedulable": True}
# drainer: (the Node's metadata, and its spec once the drainer has chosen it)
MARKS = {
    None: ({}, CORDON),
    "ClusterAutoscaler": ({}, tainted("ToBeDeletedByClusterAutoscaler")),
    "ClusterAPI": (CLUSTER_API, CORDON),
    "Kured": ({"annotations": {"weave.works/kured-reboot-in-progress": "now"}}, CORDON),
    "AWSTerminationHandler": ({}, {**CORDON, **tainted("aws-node-termination-handler/spot-itn")}),
    "EKS": ({"labels": {"eks.amazonaws.com/nodegroup": "a"}}, CORDON),
    "GKE": ({"labels": {"cloud.google.com/gke-nodepool": "a"}}, CORDON),
    "AKS": ({"labels": {"kubernetes.azure.com/agentpool": "a"}}, CORDON),
    "AzureSpot": ({}, tainted("remediator.kubernetes.azure.com/unschedulable")),
}


@pytest.fixture(scope="module", autouse=True)
def programs(crds):
    define("NodeClaim")
    with Agent(*CALM), Controller(f"--listen=127.0.0.1:{PORT}"):
        yield


def owned_by(kind, name="owner"):
    # The garbage collector leaves an object alone if it does not know the owner's group.
    return {"ownerReferences": [{"apiVersion": "example.com/v1", "kind": kind, "name": name, "uid": name,
                                 "controller": True}]}


def machineless_node(name, metadata):
    node = api.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, **metadata}})
    return api.patch(node, {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}, "status")


def pod_on(node, name, metadata=None, grace=30, **spec):
    metadata = {**owned_by("ReplicaSet", name.rstrip("0123456789")), **(metadata or {})}
    manifest = pod(name, grace=grace, metadata=metadata, spec={"nodeName": node["metadata"]["name"], **spec})
    manifest["spec"]["volumes"].pop(0)
    manifest["spec"]["containers"][0]["volumeMounts"] = []
    return pretend_running(api.create(manifest))


def evict_now(bound):
    api.evict(bound)
    api.patch(bound, {"status": {"phase": "Succeeded", "containerStatuses": None}}, "status")
    api.delete(bound, grace=0)


def attach(node, volume):
    api.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": volume},
                "spec": {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"],
                         "csi": {"driver": "disk.example.com", "volumeHandle": volume},
                         "claimRef": {"namespace": "default", "name": volume}}})
    return api.create({"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment", "metadata": {"name": volume},
                       "spec": {"attacher": "disk.example.com", "nodeName": node["metadata"]["name"],
                                "source": {"persistentVolumeName": volume}}})


def stored(node):
    records = [each for each in api.list("NodeTeardown") if each["spec"]["node"]["uid"] == node["metadata"]["uid"]]
    assert records, "no record"
    return max(records, key=lambda each: each["spec"]["episode"])["status"]


def delayed_by(node, code, words=""):
    def cause():
        status = stored(node)
        found = [each for each in status["causes"]
                 if each["code"] == code and each["ongoing"] and words in each["detail"]]
        assert found, status
        return found[0]

    return wait_for(cause, interval=0.2)


def finished(node):
    return wait_for(lambda: (status := stored(node)).get("outcome") == "Deleted" and status, timeout=120, interval=0.2)


def remove_finalizer(node):
    api.patch(node, {"metadata": {"finalizers": None}})


def warnings_about(*objects):
    uids = {each["metadata"]["uid"] for each in objects}
    return [each["reason"] for each in api.list("Event")
            if each.get("action") == "Teardown" and each["involvedObject"].get("uid") in uids]


def check(*words):
    done = run("ebb", "check", *words, "-o", "json", check=False)
    assert done.returncode == (0 if json.loads(done.stdout)["fits"] else 1)
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def real_pods():
    return dict(zip(MARKS, start_pods(*(pod(f"drained-{index}") for index in range(len(MARKS))))))


@pytest.mark.parametrize("drainer", MARKS)
def test_each_drainer_is_recognised_on_a_real_node(real_pods, drainer):
    metadata, spec = MARKS[drainer]
    node = api.patch(api.get("Node", NODE), {"metadata": metadata, "spec": spec})
    api.evict(real_pods[drainer])
    name = real_pods[drainer]["metadata"]["name"]
    wait_for(lambda: any(each["name"] == name and "endMs" in each for each in stored(node)["pods"]))
    assert stored(node).get("drainer") == drainer
    api.patch(node, {"metadata": {field: dict.fromkeys(marks) for field, marks in metadata.items()},
                     "spec": dict.fromkeys(spec)})
    wait_for(lambda: stored(node).get("outcome") == "Returned")
    assert stored(node)["causes"] == []


def test_a_node_that_is_marked_before_its_turn_has_no_episode():
    nodes = [machineless_node("early-karpenter", KARPENTER), machineless_node("early-eks", MARKS["EKS"][0])]
    for node, spec in zip(nodes, (tainted("karpenter.sh/disrupted"), CORDON)):
        api.patch(node, {"spec": spec})
        api.delete(pod_on(node, node["metadata"]["name"]), grace=0)
    holds_for(2, lambda: not [each for each in api.list("NodeTeardown") if "early" in each["spec"]["node"]["name"]])


def test_a_pod_that_its_drainer_leaves_on_purpose_has_no_cause_and_no_event():
    node = machineless_node("routine", KARPENTER)
    left = [pod_on(node, "routine-daemon", owned_by("DaemonSet"), **TOLERATES_ALL),
            pod_on(node, "routine-tolerant", **TOLERATES_ALL)]
    api.delete(node)
    wait_for(lambda: stored(node))
    remove_finalizer(node)
    assert finished(node)["pods"] == []
    for each in left:
        reason = {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC"}
        api.patch(each, {"status": {"phase": "Failed", "conditions": [reason]}}, "status")
        api.delete(each, grace=0)
    assert [causes(record_of(each)) for each in left] == [[], []]
    holds_for(1, lambda: not warnings_about(node, *left))


def test_cluster_api_waits_for_a_labelled_pod_and_then_for_a_volume():
    node = machineless_node("capi", CLUSTER_API)
    job = pod_on(node, "capi-job", {"labels": {"cluster.x-k8s.io/drain": "wait-completed"}})
    pod_on(node, "capi-skipped", {"labels": {"cluster.x-k8s.io/drain": "skip"}})
    daemon = pod_on(node, "capi-daemon", owned_by("DaemonSet"),
                    volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "capi"}}])
    volume = attach(node, "capi")
    api.patch(node, {"spec": CORDON})
    evict_now(pod_on(node, "capi-app"))
    detail = delayed_by(node, "DisruptionOptOut")["detail"]
    assert "default/capi-job has the label cluster.x-k8s.io/drain=wait-completed" in detail and "no deadline" in detail
    api.patch(job, {"status": {"phase": "Succeeded"}}, "status")
    delayed_by(node, "VolumeDetachPending", "Pod default/capi-daemon of a DaemonSet still uses it")
    api.delete(daemon, grace=0)
    api.patch(volume, {"status": {"attached": True, "detachError": {"message": "disk is busy"}}}, "status")
    assert delayed_by(node, "VolumeDetachPending", "disk is busy")["severity"] == "Warning"
    api.delete(volume)
    wait_for(lambda: stored(node).get("outcome") == "Emptied")
    api.patch(node, {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}, "status")
    delayed_by(node, "MachineTerminating")
    api.delete(node)
    costs = {each["code"]: each["costMs"] for each in finished(node)["causes"]}
    assert costs.keys() == {"DisruptionOptOut", "VolumeDetachPending", "MachineTerminating"}
    assert costs["DisruptionOptOut"] >= 5000


def test_a_machine_that_goes_before_its_volume_is_unstaged_is_a_warning():
    node = machineless_node("hasty", {})
    attach(node, "hasty")
    api.patch(node, {"status": {"volumesInUse": ["kubernetes.io/csi/disk.example.com^hasty"]}}, "status")
    api.patch(node, {"spec": MARKS["ClusterAutoscaler"][1]})
    evict_now(pod_on(node, "hasty-db"))
    api.delete(node)
    [warning] = [each for each in finished(node)["causes"] if each["severity"] == "Warning"]
    assert warning["code"] == "VolumeDetachPending" and "six minutes" in warning["detail"]


def test_check_uses_the_rules_of_each_nodes_drainer():
    pool = {"labels": {**KARPENTER["labels"], "pool": "blue"}}
    nodes = [machineless_node(f"blue-{index}", pool) for index in range(3)]
    for index, node in enumerate(nodes[:2]):
        pod_on(node, f"batch{index}", DO_NOT_DISRUPT)
    pod_on(nodes[2], "expired", {"annotations": {"karpenter.sh/do-not-disrupt": "false"}}, grace=100)
    pod_on(nodes[2], "logs", owned_by("DaemonSet"), grace=100)
    pod_on(nodes[2], "pinned", {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}})

    [blocker] = check("node/blue-0")["pods"]
    assert (blocker["prospect"], blocker["code"]) == ("Blocks", "DisruptionOptOut")
    assert check("node/blue-0", "--drainer=kubectl")["fits"]
    assert check("node/blue-2")["upperMs"] > 200_000 > check("node/blue-2", "--drainer=kubectl")["upperMs"]
    assert check("node/blue-2", "--drainer=clusterautoscaler")["pods"][0]["name"] == "pinned"
    # A pod gets 15 s of its 100 or 30, and the forecast adds 8 s for the kubelet. That is below the machine's 30 s.
    spot = check("node/blue-2", "--drainer=GKESpot")
    assert {each["name"]: each["upperMs"] for each in spot["pods"]} == {"expired": 23_000, "pinned": 23_000}
    assert spot["upperMs"] == 23_000

    both = check("-l", "pool=blue")
    assert [each["fits"] for each in both["nodes"]] == [False, False, True]
    assert both == check("no", *(f"blue-{i}" for i in range(3)))
    assert [(each["name"], each["nodes"]) for each in both["blockers"]] == [("batch", ["blue-0", "blue-1"])]
    text = run("ebb", "check", "-l", "pool=blue", check=False).stdout
    assert len(re.findall(r"^blue-\d +Karpenter", text, re.MULTILINE)) == 3 and text.count("replicaset/batch") == 1
    assert run("ebb", "check", "-l", "pool=none", check=False).returncode == 2

    claim_for(nodes[0], {"terminationGracePeriod": "1h"})
    assert check("node/blue-0")["upperMs"] == 3_600_000 and not check("node/blue-0")["fits"]


def claim_for(node, spec, annotations=None):
    name = node["metadata"]["name"]
    return api.create({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "spec": spec, "status": {"nodeName": name},
                       "metadata": {"name": name, "annotations": annotations or {}}})


def test_a_namespace_names_what_holds_it():
    namespace = api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "going"}})
    wait_for(lambda: api.get("ServiceAccount", "default", "going"))
    assert "is not being deleted" in ebb("why", "ns/going")
    deaf = start_pod("deaf", workload("no-handler"), namespace="going", grace=15)
    api.create({"apiVersion": "v1", "kind": "ConfigMap",
                "metadata": {"name": "kept", "namespace": "going", "finalizers": ["example.com/backup"]}})
    broken = api.create({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
                         "metadata": {"name": "v1.gone.example.com"},
                         "spec": {"group": "gone.example.com", "version": "v1", "groupPriorityMinimum": 1,
                                  "versionPriority": 1, "service": {"namespace": "default", "name": "gone"}}})
    api.delete(namespace)
    wait_for(lambda: "pods/deaf: SignalIgnored" in ebb("why", "ns/going"), interval=0.5)
    assert "APIService v1.gone.example.com is not available" in ebb("why", "ns/going")
    api.delete(deaf, grace=0)
    api.delete(broken)
    wait_for(lambda: "configmaps/kept is held by finalizer example.com/backup" in ebb("why", "ns/going"), timeout=90,
             interval=0.5)
    assert [each["resource"] for each in why("namespace/going")["remaining"]] == ["configmaps"]


def test_karpenter_removes_the_real_node_step_by_step():
    kubectl("create", "pdb", "guard", "--selector=app=guarded", "--min-available=1")
    held, capped, daemon = start_pods(pod("held", metadata=DO_NOT_DISRUPT),
                                      pod("capped", workload("never-exit"), grace=600),
                                      pod("daemon", metadata={**owned_by("DaemonSet"), "labels": {"app": "guarded"}}))
    node = api.patch(api.get("Node", NODE), {"metadata": KARPENTER, "spec": tainted("karpenter.sh/disrupted")})
    claim = claim_for(node, {}, {"karpenter.sh/nodeclaim-termination-timestamp": ago(-3600)})
    api.delete(node)
    api.delete(capped, grace=2)
    assert "Karpenter allowed only 2 s of the pod's 600 s" in record_of(capped)["status"]["causes"][0]["fix"]

    detail = delayed_by(node, "DisruptionOptOut")["detail"]
    assert "default/held has the annotation karpenter.sh/do-not-disrupt=true" in detail and "node's deadline" in detail
    # The DaemonSet's pod has a budget, but its turn has not come.
    assert "EvictionBlocked" not in [each["code"] for each in stored(node)["causes"]]
    assert "DisruptionOptOut" in ebb("stuck")
    wait_for(lambda: metric("ebb_node_teardowns_open", PORT, code="DisruptionOptOut", severity="Warning") == 1)
    assert re.search(r"default/held .* \.{20,}.*DisruptionOptOut \(not yet evicted\)", ebb("why", f"node/{NODE}"))

    api.delete(held)
    delayed_by(node, "EvictionBlocked")
    kubectl("delete", "pdb", "guard")
    api.evict(daemon)
    wait_until_gone(daemon)
    api.patch(claim, {"status": {"conditions": [{"type": "InstanceTerminating", "status": "True"}]}})
    wait_for(lambda: delayed_by(node, "MachineTerminating")["basis"] == "Observed")
    remove_finalizer(node)
    costs = {each["code"]: each["costMs"] for each in finished(node)["causes"]}
    assert "Finalizer" not in costs and costs["DisruptionOptOut"] >= 5000 and costs["EvictionBlocked"] > 0
    page = ebb("why", f"node/{NODE}", "-o", "html")
    for code in "DisruptionOptOut", "EvictionBlocked", "MachineTerminating":
        assert f'<i class="{code}" style' in page
    assert re.search("after the drain .* MachineTerminating", ebb("why", f"node/{NODE}"))
    wait_for(lambda: metric("ebb_node_teardowns_open", PORT, code="DisruptionOptOut") == 0)
