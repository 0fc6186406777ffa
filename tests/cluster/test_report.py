"""--enable=report on real pods, and the whole path from a pod's exit to capacity on the Node."""

import subprocess
from pathlib import Path

import pytest

from harness import (NODE, Agent, Controller, api, component, container, holds_for, install_crds, pod,
                     start_pods, timestamps, wait_for, workload)
from harness.colocation import (DEFINITIONS, companion, configure, define, existing, lent, manager_lease, number,
                                seconds_ago)
from harness.holds import CNI_SCRIPT, Hold
from harness.lab import cni_plugin

MIB = 2**20
HOLD = {"finalizers": ["example.com/held"]}
# Any change is written at once, however large this machine is.
EAGER = {"colocation-config": {"resourceDiffThreshold": 0.0001}}


@pytest.fixture(scope="module")
def reporter():
    install_crds()
    # The stricter of the two: it drops whatever it does not know.
    if DEFINITIONS["koordinator"].is_dir():
        define("koordinator")
    configure(EAGER)
    with Agent(enable=["report"]) as running:
        yield running


@pytest.fixture(scope="module")
def lender(reporter):
    with Controller(enable=["slo", "resources"]) as running:
        yield running


def status():
    return (api.get("NodeMetric", NODE) or {}).get("status", {})


def entry_of(name, where="podsMetric"):
    return next((each for each in status().get(where, []) if each["name"] == name), None)


def used_by(name, resource="memory"):
    entry = entry_of(name)
    assert entry, f"{name} is not in the report"
    return number(entry["podUsage"]["resources"][resource])


def holder(name, mebibytes, exit_after_ms=0, **options):
    return pod(name, workload("memory", mebibytes, exit_after_ms), resources={"requests": {"memory": "1Mi"}}, **options)


def start_reported(*manifests):
    """The report of an arrival can catch a pod before its container. A new NodeMetric gets a later one."""
    pods = start_pods(*manifests)
    api.delete(wait_for(lambda: api.get("NodeMetric", NODE)))
    return pods


def test_waits_quietly_for_a_nodemetric_and_never_makes_one(reporter):
    holds_for(1.5, lambda: not api.get("NodeMetric", NODE))
    with existing(companion("NodeMetric", NODE)):
        totals = wait_for(status)["nodeMetric"]
    memory = number(api.get("Node", NODE)["status"]["capacity"]["memory"])
    assert 0 < number(totals["nodeUsage"]["resources"]["memory"]) < memory
    assert totals["aggregatedNodeUsages"] == [{"duration": each} for each in ("5m0s", "10m0s", "30m0s")]
    assert "reporting usage" not in reporter.log()


def test_capacity_returns_when_the_processes_exit_not_when_the_object_goes(lender):
    big, burner = start_reported(holder("big", 256, metadata=HOLD),
                                 pod("burner", workload("burn"), resources={"limits": {"cpu": "100m"}}))
    wait_for(lambda: 256 * MIB <= used_by("big") < 280 * MIB and used_by("burner", "cpu") > 0)
    assert (entry_of("big")["priority"], entry_of("big")["qos"]) == ("koord-prod", "LS")
    assert entry_of("big")["extensions"] == {"ebbtrace.io/pod-uid": big["metadata"]["uid"]}
    api.delete(burner)

    # Other processes on this machine move its system usage, which the reservation hides.
    node = api.get("Node", NODE)
    memory = int(number(node["status"]["capacity"]["memory"]))
    api.patch(node, {"metadata": {"labels": {"node.koordinator.sh/memory-reclaim-ratio": "2"}, "annotations": {
        "node.koordinator.sh/reservation": f'{{"resources": {{"memory": "{memory}"}}}}'}}})
    wait_for(lambda: memory - 300 * MIB < lent(NODE).get("batch-memory", 0) <= memory - 256 * MIB)

    api.delete(big)
    wait_for(lambda: lent(NODE)["batch-memory"] > memory - 16 * MIB)
    assert api.refresh(big) and used_by("big") == used_by("big", "cpu") == 0
    api.patch(big, {"metadata": {"finalizers": None}})


def test_a_force_deleted_pod_is_reported_until_its_processes_die(lender):
    stubborn, = start_reported(holder("stubborn", 64))
    wait_for(lambda: used_by("stubborn") >= 64 * MIB)
    with component("kubelet").paused():
        api.delete(stubborn, grace=0)
        # The controller makes another, which gets a report of its own.
        old = api.get("NodeMetric", NODE)
        api.delete(old)
        wait_for(status)
        holds_for(1.5, lambda: used_by("stubborn") >= 64 * MIB)
    wait_for(lambda: not entry_of("stubborn") or used_by("stubborn") == 0)
    assert "exit" in timestamps(stubborn)


def test_a_pod_that_is_deleted_before_its_first_container_gives_no_capacity_back(lender):
    with cni_plugin("holds", CNI_SCRIPT):
        with Hold("ADD.starting") as add:
            starting = api.create(pod("starting", grace=2, metadata=HOLD))
            wait_for(add.reached)
            api.delete(starting)
            start_reported(holder("witness", 8))
            wait_for(lambda: used_by("witness") > 0)
            # Without an entry, the controller counts the pod's request.
            assert not entry_of("starting")
        wait_for(lambda: api.refresh(starting)["status"]["phase"] in ("Succeeded", "Failed"))
    api.patch(starting, {"metadata": {"finalizers": None}})
    api.delete(api.get("Pod", "witness", "default"))


def test_every_exit_of_a_burst_is_reported(lender):
    names = [f"burst-{i}" for i in range(4)]
    pods = start_reported(*(holder(name, 8, 200 * i) for i, name in enumerate(names)))
    # Usage is an average, which on a slow machine takes in the pod's empty start.
    wait_for(lambda: all(used_by(name) >= MIB for name in names))
    for each in pods:
        api.delete(each)
    wait_for(lambda: all(not entry_of(name) or used_by(name) == 0 for name in names))


@pytest.mark.full
def test_a_container_that_starts_late_is_reported_with_all_its_memory(lender):
    slow_start = {"initContainers": [container("wait", ["sleep", "65"])]}
    late = api.create(holder("late", 256, spec=slow_start))
    wait_for(lambda: "ready" in timestamps(late), timeout=120, interval=0.5)
    wait_for(lambda: used_by("late") >= 256 * MIB)
    # The first minute ends, and then a periodic report follows.
    holds_for(125, lambda: used_by("late") >= 240 * MIB, interval=1)
    api.delete(late)


def test_reports_a_host_application_until_its_cgroup_goes(lender):
    root = Path("/sys/fs/cgroup")
    cgroups = [root / "daemon"] if (root / "cgroup.controllers").exists() else [
        root / "memory/daemon", root / "cpuacct/daemon"]
    for cgroup in cgroups:
        cgroup.mkdir()
    enter = "".join(f"echo $$ >{cgroup}/cgroup.procs; " for cgroup in cgroups)
    hold = "import time; held = b'x' * (48 << 20); time.sleep(600)"
    with subprocess.Popen(["sh", "-c", f'{enter} exec /usr/bin/python3 -c "{hold}"']) as daemon:
        try:
            configure({**EAGER, "host-application-config": {"applications": [
                {"name": "daemon", "priority": "koord-prod", "qos": "LS", "cgroupPath": {"relativePath": "daemon"}}]}})
            wait_for(lambda: (entry := entry_of("daemon", "hostApplicationMetric"))
                     and number(entry["usage"]["resources"]["memory"]) >= 48 * MIB)
            daemon.kill()
            daemon.wait()
            for cgroup in cgroups:
                cgroup.rmdir()
            wait_for(lambda: status() and not entry_of("daemon", "hostApplicationMetric"))
        finally:
            daemon.kill()
            configure(EAGER)


def report_as(writer, age):
    """Replaces the status as koordlet does."""
    usage = {"resources": {"cpu": "1", "memory": "1Gi"}}
    theirs = {"updateTime": seconds_ago(age), "nodeMetric": {"nodeUsage": usage, "systemUsage": usage}}
    path = f"/apis/slo.koordinator.sh/v1alpha1/nodemetrics/{NODE}/status?fieldManager={writer}"
    replace = [{"op": "add", "path": "/status", "value": theirs}]
    return api.request("PATCH", path, replace, "application/json-patch+json")["status"]


def test_reports_beside_a_koordlet_that_does_not_and_hands_over_in_both_directions(reporter, lender):
    """The test plays koordlet and koord-manager."""
    labels = {"koord-app": "koordlet"}
    template = {"metadata": {"labels": labels}, "spec": pod("koordlet")["spec"]}
    koordlet = {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "koordlet"},
                "spec": {"selector": {"matchLabels": labels}, "template": template}}
    wait_for(status)
    with existing(manager_lease(3600)), existing(koordlet) as daemons:
        wait_for(lambda: "standing down" in lender.log() and api.refresh(daemons)["status"]["numberReady"])
        offered = lent(NODE)
        early, later = start_pods(*(holder(name, 8, metadata=HOLD) for name in ("early", "later")))
        wait_for(lambda: used_by("early") > 0)
        api.delete(early)
        # koord-manager would charge a pod without an entry its request.
        wait_for(lambda: used_by("early") == 0)

        theirs = report_as("koordlet", age=10)
        wait_for(lambda: "standing down from reporting usage: koordlet wrote the last report" in reporter.log())
        api.delete(later)
        wait_for(lambda: api.refresh(later)["status"]["phase"] == "Succeeded")
        holds_for(1, lambda: status() == theirs)

        # This is koordlet's last report, and three report intervals have almost passed.
        report_as("koordlet", age=3 * 60 - 2)
        wait_for(lambda: used_by("later") == 0)
        assert lent(NODE) == offered
    for each in (early, later):
        api.patch(each, {"metadata": {"finalizers": None}})


def test_a_report_in_flight_does_not_replace_another_writers(reporter, lender, proxy):
    reporter.stop()
    try:
        with proxy.route(Agent(enable=["report"])) as agent:
            with proxy.hanging("PATCH", "/nodemetrics/") as held:
                api.delete(api.get("NodeMetric", NODE))
                wait_for(lambda: held.hits and api.get("NodeMetric", NODE))
                theirs = report_as("another-agent", age=0)
            wait_for(lambda: "another-agent wrote the last report" in agent.log()
                     and all(each.status for each in held.hits))
            assert status() == theirs
    finally:
        api.delete(api.get("NodeMetric", NODE))
        reporter.start()


@pytest.mark.full
def test_reports_on_its_period_with_percentiles(lender):
    windows = {"durations": ["20s"]}
    configure({"colocation-config": {"metricReportIntervalSeconds": 1, "metricAggregatePolicy": windows}})
    wait_for(lambda: (report := status()) and report["nodeMetric"]["aggregatedNodeUsages"][0]["duration"] == "20s")
    first = status()["updateTime"]
    holds_for(20, lambda: status()["updateTime"] == first, "the floor of 30 s")
    wait_for(lambda: status()["updateTime"] != first)
    usage = status()["nodeMetric"]["aggregatedSystemUsages"][0]["usage"]
    assert set(usage) == {"avg", "p50", "p90", "p95", "p99"}
    assert 0 < number(usage["p50"]["resources"]["memory"]) <= number(usage["p99"]["resources"]["memory"])
