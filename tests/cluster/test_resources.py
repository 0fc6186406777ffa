# lab: --no-kubelet
"""--enable=resources and `ebb explain node` against a real API server. The tests play the reporter."""

import contextlib
import json

import pytest
import yaml

from harness import REPO, Controller, api, component, ebb, holds_for, install_crds, pod, run, wait_for
from harness.colocation import (bare_node, companion, configure, define, doctor, existing, lent, manager_lease,
                                seconds_ago, undefine)
from harness.pages import outputs_of, transcript
from harness.proxy import Proxy

G = 10**9


@pytest.fixture(scope="module")
def proxy():
    install_crds()
    with Proxy() as running:
        yield running


@pytest.fixture
def lender(proxy):
    configure(None)
    with proxy.route(Controller(enable=["resources"])) as running:
        yield running


@pytest.fixture
def only_writer():
    """The controller manager taints and annotates each new Node, and a write that races with it is repeated."""
    with component("kube-controller-manager").paused():
        yield


@contextlib.contextmanager
def measured_node(name):
    """100 cores and 120G, of which the defaults lend 53 cores and 66G while no pod runs."""
    with existing(bare_node(name)) as node, existing(companion("NodeMetric", name)):
        report(name)
        yield node


def report(node, age=0, **memory_of_pods):
    entries = [{"name": name, "namespace": "default", "podUsage": {"resources": {"cpu": "1", "memory": memory}}}
               for name, memory in memory_of_pods.items()]
    api.patch(companion("NodeMetric", node), {"status": {
        "updateTime": seconds_ago(age), "podsMetric": entries,
        "nodeMetric": {"systemUsage": {"resources": {"cpu": "7", "memory": "12G"}}}}}, "status")


def await_memory(node, amount):
    wait_for(lambda: lent(node).get("batch-memory") == amount, f"{node} to lend {amount}")


def patches(proxy, node):
    return proxy.requests("PATCH", f"/api/v1/nodes/{node}/status")


@pytest.mark.parametrize("whose", [pytest.param("koordinator", marks=pytest.mark.outside), "ours"])
def test_lends_what_is_unused_and_touches_nothing_else(proxy, only_writer, whose):
    configure(None)
    undefine()
    name = f"lends-{whose}"
    with proxy.route(Controller(enable=["resources"])) as controller:
        define(whose)
        with measured_node(name) as node:
            await_memory(name, 66 * G)
            expected = {"batch-cpu": 53000, "batch-memory": 66 * G, "mid-cpu": 0, "mid-memory": 0}
            assert lent(name) == lent(name, "capacity") == expected
            written = api.refresh(node)
            assert written["status"]["allocatable"].items() >= node["status"]["allocatable"].items()
            origin = json.loads(written["metadata"]["annotations"]["node.koordinator.sh/originExtendedAllocatable"])
            assert origin["resources"]["kubernetes.io/batch-cpu"] == "53000"

            controller.stop()
            controller.start()
            report(name)
            holds_for(1, lambda: len(patches(proxy, name)) == 1)

            api.delete(companion("NodeMetric", name))
            wait_for(lambda: lent(name) == lent(name, "capacity") == {})


def test_follows_pods_reports_and_overrides(lender):
    web = pod("web", spec={"nodeName": "busy"}, resources={"requests": {"cpu": "10", "memory": "30G"}})
    with measured_node("busy") as node, existing(web) as created:
        await_memory("busy", 36 * G)
        report("busy", web="10G")
        await_memory("busy", 56 * G)

        text = ebb("explain", "node/busy")
        assert text.startswith("node/busy can offer 52000m of batch-cpu and 53405Mi of batch-memory\n")
        assert "default/web" in text and "as computed" in text
        data = json.loads(ebb("explain", "no", "busy", "-o", "json"))
        assert data["offer"]["batch"]["offered"] == {"cpuMillis": 52000, "memoryBytes": 56 * G}
        assert yaml.safe_load(ebb("explain", "node/busy", "-o", "yaml")) == data

        api.delete(created, grace=0)
        assert "finished or deleted" in ebb("explain", "node/busy")
        report("busy")
        await_memory("busy", 66 * G)
        api.patch(node, {"metadata": {"labels": {"node.koordinator.sh/memory-reclaim-ratio": "0.5"}}})
        await_memory("busy", 48 * G)
        configure({"colocation-config": {"enable": False}})
        wait_for(lambda: lent("busy") == {})
        assert "offers nothing: colocation is disabled" in ebb("explain", "node/busy")

    unknown = run("ebb", "explain", "node/busy", check=False)
    assert unknown.returncode == 1 and "there is no node busy" in unknown.stderr


def test_small_changes_and_staleness_are_written_by_timers(lender, proxy, only_writer):
    with measured_node("quiet"):
        await_memory("quiet", 66 * G)
        report("quiet", gone="1G")
        holds_for(1, lambda: len(patches(proxy, "quiet")) == 1)
        configure({"colocation-config": {"updateTimeThresholdSeconds": 2}})
        await_memory("quiet", 65 * G)

        report("quiet", age=15 * 60 - 2, gone="1G")
        wait_for(lambda: lent("quiet") == {})
        wait_for(lambda: "over 15 minutes ago" in lender.log())


def test_a_write_in_flight_neither_revives_a_node_nor_lands_on_its_successor(lender, proxy):
    for name, successor, status in (("deleted", False, 404), ("replaced", True, 409)):
        with contextlib.ExitStack() as stack:
            with proxy.hanging("PATCH", f"/nodes/{name}/status") as fault:
                node = stack.enter_context(measured_node(name))
                wait_for(lambda: fault.hits)
                api.delete(companion("NodeMetric", name))
                api.delete(node)
                if successor:
                    api.create(bare_node(name))
            assert wait_for(lambda: fault.hits[0].status) == status
            holds_for(0.5, lambda: lent(name) == {} if successor else not api.get("Node", name))


def test_leaves_nodes_to_koord_manager(proxy):
    configure(None)
    with existing(manager_lease(3600)) as lease, measured_node("theirs"), Controller(enable=["resources"]) as ours:
        wait_for(lambda: "standing down" in ours.log())
        holds_for(0.5, lambda: lent("theirs") == {})
        api.delete(lease)
        await_memory("theirs", 66 * G)


def test_resources_go_when_the_definition_went_while_no_controller_ran(lender):
    with existing(bare_node("undefined")):
        api.create(companion("NodeMetric", "undefined"))
        report("undefined")
        await_memory("undefined", 66 * G)
        lender.stop()
        undefine(["NodeMetric"])
        try:
            lender.start()
            wait_for(lambda: lent("undefined") == lent("undefined", "capacity") == {})
            wait_for(lambda: "the NodeMetric CRD is not installed" in lender.log())
        finally:
            define("ours", ["NodeMetric"])


def test_the_doctor_reports_resources_that_nobody_maintains_and_the_manuals_command_removes_them(lender):
    (command, printed), = (each for each in transcript(REPO / "docs/capacity.md") if "remove-batch" in each[0])
    with measured_node("node-a") as node, measured_node("node-b"), existing(bare_node("never-lent")):
        for name in ("node-a", "node-b"):
            await_memory(name, 66 * G)
        assert doctor("batch resources") == ["Ok: ebb-controller maintains them on 2 nodes"]
        refusal = run("sh", "-c", command, check=False)
        assert refusal.returncode == 1 and "ebb-controller maintains" in refusal.stderr

        lender.stop()
        assert doctor("batch resources")[0].startswith("Problem: ")
        with existing(manager_lease(3600)):
            assert doctor("batch resources") == ["Ok: koord-manager maintains them on 2 nodes"]

        with Controller(enable=["slo"]) as without:
            wait_for(lambda: "leading" in without.log())
            finding, = doctor("batch resources")
            assert finding.startswith("Problem: ") and "node-a, node-b;" in finding and f"`{command}`" in finding
            assert "node/node-b" in ebb("remove-batch-resources") and lent("node-b")

            assert outputs_of([command]) == [printed]
            assert [lent(name, where) for name in ("node-a", "node-b") for where in ("capacity", "allocatable")] == [
                {}] * 4
            after = api.refresh(node)
            assert after["status"]["allocatable"] == node["status"]["allocatable"]
            assert "node.koordinator.sh/originExtendedAllocatable" not in after["metadata"].get("annotations", {})
            assert doctor("batch resources") == []
