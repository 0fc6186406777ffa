# lab: --no-kubelet
"""No answer says more than was checked, and no output shows one namespace to the readers of another."""

import json
import uuid

import pytest

from harness import Controller, api, ebb, install_crds, kubectl, pod, run, wait_for
from harness.leftovers import ago
from harness.pods import pretend_running
from harness.records import hashed
from harness.workloads import SHOP, open_shop, viewer_of_shop

FINISHED = {"state": "Complete", "evidence": "Kernel", "durationMs": 2000}
SAFE = {"state": "InProgress", "evidence": "Kernel", "durationMs": 9000, "processesAlive": False, "mayStart": False,
        "mountedVolumes": [], "causes": [{"code": "KubeletLate", "costMs": 9000, "detail": "forged"}]}


@pytest.fixture(scope="module", autouse=True)
def cluster():
    install_crds("crds")
    open_shop()


def ready_node(name, **labels):
    node = api.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}})
    return api.patch(node, {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}, "status")


def pod_on(node, name, metadata=None, **spec):
    return pretend_running(api.create(pod(name, namespace="shop", metadata=metadata, spec={"nodeName": node, **spec})))


def store(about, status, name=None, node=None):
    ref = {key: about["metadata"][key] for key in ("namespace", "name", "uid")}
    labels = {"ebbtrace.io/subject": hashed(f"shop/{ref['name']}"), "ebbtrace.io/state": status["state"]}
    return api.create({"apiVersion": "ebbtrace.io/v1alpha1", "kind": "PodTeardown",
                       "metadata": {"name": name or ref["uid"], "labels": labels},
                       "spec": {"pod": ref, "node": {"name": node or about["spec"]["nodeName"]}},
                       "status": {"startedAt": ago(2), **status}})


def notes(namespace):
    return " ".join(each["message"] for each in api.list("Event", namespace) if each.get("action") == "Teardown")


def test_an_event_names_nothing_of_another_namespace():
    ready_node("drained")
    leaving = pod_on("drained", "secret-pod")
    held = {"code": "CgroupHeld", "costMs": 2000, "detail": "foreign-process is in its cgroup."}
    slow = {"code": "SlowShutdown", "costMs": 1, "detail": "secret-process waits for 10.9.9.9."}
    with Controller():
        kubectl("cordon", "drained")
        api.evict(leaving)
        store(leaving, {**FINISHED, "causes": [held, slow]})
        api.delete(leaving, grace=0)
        wait_for(lambda: notes("default").count("ebb why node/drained") == 2 and "10.9.9.9" in notes("shop"))
        wait_for(lambda: api.list("Event", "shop", fieldSelector="reason=CgroupHeld"))
    assert not any(word in notes("default") for word in ("secret", "shop", "foreign", "10.9.9.9"))
    assert "foreign" not in notes("shop")


@pytest.mark.parametrize("named_after_pod", [False, True])
def test_a_record_from_another_node_does_not_count(named_after_pod):
    name = f"victim-{int(named_after_pod)}"
    victim = pod_on("node-b", name)
    api.delete(victim)
    forged = store(victim, SAFE, name=None if named_after_pod else str(uuid.uuid4()), node="node-a")
    for answer in ebb("why", f"pod/{name}", *SHOP), ebb("stuck", "-o", "json"):
        assert "forged" not in answer and "delete is safe" not in answer
    assert "does not count" in run("ebb", "why", f"ptd/{forged['metadata']['name']}", check=False).stderr
    with Controller() as controller:
        true = pod_on("node-b", f"after-{name}")
        store(true, {**FINISHED, "causes": [{"code": "SlowHook", "detail": f"after {name}"}]})
        wait_for(lambda: f"after {name}" in notes("shop") and controller.exported(true["metadata"]["uid"]))
        if named_after_pod:
            wait_for(lambda: "forged" not in str(api.refresh(forged)))
    assert "forged" not in notes("shop") + str(api.list("WorkloadHistory", "shop"))


def test_a_pool_gets_all_that_one_node_gets_and_a_spot_pool_its_budgets():
    for name in "spot-0", "spot-1":
        ready_node(name, **{"cloud.google.com/gke-spot": "true", "cloud.google.com/gke-nodepool": "spot"})
    pod_on("spot-0", "guarded", {"labels": {"app": "guarded"}})
    deaf = pod_on("spot-1", "deaf", volumes=[{"name": "cache", "emptyDir": {"medium": "Memory"}}])
    ref = {key: deaf["metadata"][key] for key in ("namespace", "name", "uid")}
    api.create({"apiVersion": "ebbtrace.io/v1alpha1", "kind": "NodeTracer", "metadata": {"name": "spot-1"},
                "spec": {"node": {"name": "spot-1"}},
                "status": {"heartbeatAt": ago(0), "deaf": [{"pod": ref, "container": "app", "process": "sh"}]}})
    kubectl("create", "pdb", "guard", "--selector=app=guarded", "--min-available=1", *SHOP)

    def check(*flags):
        return run("ebb", "check", "-l", "cloud.google.com/gke-spot", *flags, check=False)

    pool = check()
    assert pool.returncode == 1 and "shop/guard allows no eviction" in pool.stdout
    assert "1 pod will be killed" in pool.stdout and "--drainer=GKESpot" in pool.stdout
    assert check("--drainer=GKESpot").returncode == 0
    text = " ".join(check("--drainer=kubectl").stdout.split())
    for forecast in json.loads(check("--drainer=kubectl", "-o", "json").stdout)["nodes"]:
        assert all(words in text for words in forecast["unknowns"] + [each["reason"] for each in forecast["pods"]])
    assert "without --force" in text and "without --delete-emptydir-data" in text


def test_a_namespace_is_not_called_free_by_a_user_who_cannot_look(tmp_path):
    team = viewer_of_shop(tmp_path / "kubeconfig")
    ready_node("holder")
    pod_on("holder", "holds-it", {"finalizers": ["example.com/hold"]})
    kubectl("create", "clusterrole", "namespaces", "--verb=get", "--resource=namespaces")
    kubectl("create", "clusterrolebinding", "team", "--clusterrole=namespaces", "--user=team")
    kubectl("create", "clusterrolebinding", "team-views", "--clusterrole=view", "--user=team")
    api.delete(api.get("Namespace", "shop"))
    answer = wait_for(lambda: ebb("why", "ns/shop", *team))
    assert "pods/holds-it" in answer and "may not list apiservices" in answer
    kubectl("delete", "clusterrolebinding/team-views", "rolebinding/team", "--ignore-not-found", *SHOP)
    wait_for(lambda: "could not be listed" in ebb("why", "ns/shop", *team))
    assert "Nothing is known" not in ebb("why", "ns/shop", *team)
