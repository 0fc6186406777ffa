# lab: --nodes 2
"""One real drain from node-a to node-b: the risks before it, its waits and outages, and the report after it."""

import json
import os
import pty
import subprocess
import time
from types import SimpleNamespace

import pytest

from harness import (NODE, Agent, Controller, api, container, ebb, kubectl, lab, node, pod, record_of, run, wait_for,
                     workload)
from harness.agents import CALM, metric
from harness.records import why
from harness.workloads import SHOP, create, open_shop, running, viewer_of_shop

CONTROLLER_PORT = 9465


def ready_after(seconds):
    return {"readinessProbe": {"exec": {"command": ["true"]}, "initialDelaySeconds": seconds, "periodSeconds": 1}}


def expose(name):
    kubectl("create", "service", "clusterip", name, "--tcp=80", *SHOP)


def budget(name, **spec):
    api.create({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
                "metadata": {"name": name, "namespace": "shop"},
                "spec": {"selector": {"matchLabels": {"app": name}}, **spec}})


def is_ready(name):
    return any(condition["type"] == "Ready" and condition["status"] == "True"
               for each in api.list("Pod", "shop", labelSelector=f"app={name}")
               for condition in each["status"].get("conditions", []) if "deletionTimestamp" not in each["metadata"])


def risks(*options):
    done = run("ebb", "check", *options, "-o", "json", check=False)
    found = {each["name"]: {risk["code"] for risk in each["risks"] if risk["severity"] == "Warning"}
             for each in json.loads(done.stdout)["workloads"]}
    assert done.returncode == any(found.values())
    return found


def outage_of(stopped):
    return wait_for(lambda: next((harm for harm in record_of(stopped)["status"]["harms"]
                                  if harm["code"] == "NoReadyReplica" and not harm["facts"]["current"]), None))


def await_wait(reason):
    def wait():
        done = run("ebb", "why", f"node/{NODE}", "-o", "json")
        return next((cause["waitingOn"] for cause in json.loads(done.stdout)["status"]["causes"]
                     if cause.get("waitingOn", {}).get("facts", {}).get("reason") == reason), None)
    return wait_for(wait, reason, interval=0.3)


@pytest.fixture(scope="module")
def shop():
    """All of it runs on node-a. Nothing of ebbtrace is installed yet."""
    open_shop()
    kubectl("cordon", lab.NODE_B)
    kubectl("create", "configmap", "settings", *SHOP)
    create("Deployment", pod("solo", **ready_after(2)), 1, strategy={"type": "Recreate"})
    create("Deployment", pod("worker"), 1)
    create("Deployment", pod("deaf", workload("no-handler"), grace=3), 1)
    create("Deployment", pod("guarded", **ready_after(3), volumeMounts=[{"name": "settings", "mountPath": "/settings"}],
                             spec={"initContainers": [container("migrate", ["sleep", "3"])],
                                   "volumes": [{"name": "settings", "configMap": {"name": "settings"}}]}), 2)
    expose("solo")
    budget("guarded", maxUnavailable=1)
    return {name: running(name, count) for name, count in {"solo": 1, "worker": 1, "deaf": 1, "guarded": 2}.items()}


def test_check_needs_only_a_kubeconfig(shop):
    budget("worker", minAvailable=1)
    wait_for(lambda: risks("-A")["worker"] == {"EvictionBlocked"})
    wait_for(lambda: risks(*SHOP) == {"worker": {"EvictionBlocked"}, "solo": {"NoReadyReplica", "ConnectionsRefused"},
                                      "deaf": set(), "guarded": set()})
    assert list(risks(*SHOP))[:2] == ["worker", "solo"]
    assert "KERNEL and HISTORY need the agent" in ebb("check", "deploy/deaf", *SHOP)
    assert run("ebb", "check", "deploy/absent", *SHOP, check=False).returncode == 2
    kubectl("delete", "pdb/worker", *SHOP)


@pytest.fixture(scope="module")
def controller(shop, crds):
    with Agent(*CALM), Controller(f"--listen=127.0.0.1:{CONTROLLER_PORT}") as started:
        yield started


def test_the_kernel_and_the_spec_show_in_the_forecast_of_a_node(controller):
    wait_for(lambda: risks("deploy/deaf", *SHOP) == {"deaf": {"SignalIgnored"}})
    assert "NoReadyReplica: It has one replica behind Service solo" in ebb("check", f"node/{NODE}", check=False)


@pytest.fixture(scope="module")
def drain(controller):
    """The replacements find no node, and then no volume."""
    kubectl("delete", "configmap/settings", *SHOP)
    with node.process("kubectl", "drain", NODE, "--delete-emptydir-data", stdout=subprocess.DEVNULL) as draining:
        wait_for(lambda: not is_ready("solo"))
        began = time.monotonic()
        for_node = await_wait("AwaitsNode")
        kubectl("uncordon", lab.NODE_B)
        wait_for(lambda: is_ready("solo"))
        outage_ms = 1000 * (time.monotonic() - began)
        for_volume = await_wait("AwaitsVolume")
        kubectl("create", "configmap", "settings", *SHOP)
        assert draining.wait(120) == 0
    name = why(f"node/{NODE}")["metadata"]["name"]
    [status] = wait_for(lambda: controller.exported(name))
    return SimpleNamespace(for_node=for_node, for_volume=for_volume, outage_ms=outage_ms, status=status)


def test_a_blocked_eviction_is_followed_to_its_end(drain):
    assert drain.for_node["kind"] == "Replacement" and "were unschedulable" in drain.for_node["detail"]
    assert "Pod guarded-" in drain.for_volume["detail"] and '"settings" not found' in drain.for_volume["detail"]
    steps = [step["facts"]["reason"] for step in drain.status["replacements"]]
    expected = ["AwaitsNode", "AwaitsVolume", "AwaitsInit", "AwaitsReadiness"]
    assert [step for step in dict.fromkeys(steps) if step in expected] == expected
    blocked = drain.status["causes"][0]
    assert (blocked["code"], blocked["waitingOn"]["kind"]) == ("EvictionBlocked", "Replacement")
    assert blocked["costMs"] > drain.status["durationMs"] / 2
    for form in ("text", "html"):
        assert ", an init container" in ebb("why", f"node/{NODE}", "-o", form)


def test_a_drain_that_leaves_a_service_without_a_pod_is_harmful(shop, drain):
    outage = outage_of(shop["solo"][0])
    assert outage["severity"] == "Warning" and outage["durationMs"] == pytest.approx(drain.outage_ms, abs=1500)
    assert outage_of(shop["worker"][0])["severity"] == "Info"
    [of_node] = [harm for harm in drain.status["harms"] if harm["severity"] == "Warning"]
    assert of_node["durationMs"] == outage["durationMs"]
    assert not any(record_of(each)["status"]["harms"] for each in shop["guarded"])
    assert run("ebb", "verify", "deploy/solo", "--allow-idle", *SHOP, check=False).returncode == 1


def test_the_report_the_ranking_and_the_metrics_name_the_owner(shop, drain, tmp_path):
    outage = outage_of(shop["solo"][0])
    report = json.loads(ebb("report", "--since=1h", "-o", "json"))
    assert [(each["name"], each["durationMs"]) for each in report["nodes"]] == [(NODE, drain.status["durationMs"])]
    totals = report["totals"]
    assert (totals["stops"], totals["outages"], totals["outageMs"]) == (5, 1, outage["durationMs"])
    assert report["previous"]["stops"] == 0
    fixes = {(each.get("name"), each["code"]): each for each in report["fixes"]}
    blocked, deaf = fixes["guarded", "EvictionBlocked"], fixes["deaf", "SignalIgnored"]
    assert blocked == report["fixes"][0]
    # The drain waited for the budget anyway.
    assert blocked["drainSavedMs"] > 5000 and deaf["drainSavedMs"] == 0
    assert deaf["savedMs"] == record_of(shop["deaf"][0])["status"]["causes"][0]["costMs"]
    assert json.loads(ebb("report", "--since=yesterday 0:00", "--until=1h", "-o", "json"))["totals"]["stops"] == 0
    assert "JST (+0900)" in ebb("report", env=os.environ | {"TZ": "JST-9"})

    viewer = viewer_of_shop(tmp_path / "kubeconfig")
    wait_for(lambda: json.loads(ebb("report", "-o", "json", *viewer))["totals"]["outageMs"] == outage["durationMs"])
    assert "the drains are missing" in ebb("report", *viewer)
    assert "NoReadyReplica" in ebb("why", "ns/shop", *viewer)
    assert {each["name"] for each in json.loads(ebb("top", "-o", "json"))} == {"solo", "deaf"}
    assert "Total for the last 24h: 1 teardown" in ebb("top", "-l", "app=deaf")
    assert metric("ebb_workload_harms_total", CONTROLLER_PORT, namespace="shop", workload="solo") == 1
    assert metric("ebb_workload_warnings_total", CONTROLLER_PORT, workload="deaf", code="SignalIgnored") == 1


def test_a_slow_command_shows_its_progress_only_on_a_terminal(drain):
    command = ["ebb", "verify", "deploy/absent", *SHOP]
    reader, terminal = pty.openpty()
    with node.process("env", "TERM=xterm", *command, stdout=subprocess.DEVNULL, stderr=terminal) as shown:
        assert run(*command, check=False).stderr == ""
        shown.wait(60)
    text = os.read(reader, 65536)
    assert b"Waiting for the stops" in text and text.endswith(b"\r\x1b[K")


def test_a_rollout_can_be_an_outage_and_a_scale_down_or_a_deletion_cannot(controller, drain):
    kubectl("cordon", lab.NODE_B)
    kubectl("uncordon", NODE)
    names = ["rolled", "scaled", "deleted"]
    for name in names:
        create("Deployment", pod(name), 1, strategy={"type": "Recreate"})
        expose(name)
    rolled, *others = (running(name, 1)[0] for name in names)
    kubectl("rollout", "restart", "deploy/rolled", *SHOP)
    kubectl("scale", "deploy/scaled", "--replicas=0", *SHOP)
    kubectl("delete", "deploy/deleted", *SHOP)
    assert outage_of(rolled)["severity"] == "Warning"
    for each in others:
        [exported] = wait_for(lambda: controller.exported(each["metadata"]["uid"]))
        assert exported["harms"] == []
    wait_for(lambda: json.loads(ebb("report", "-o", "json"))["totals"]["rollouts"] == 1)
