# lab: --no-kubelet
"""The controller killed, frozen or cut off, and any program's clock wrong. test_quota.py has admissions."""

import contextlib
import json
import time
from datetime import datetime

import pytest

from harness import (Agent, Controller, api, component, holds_for, install_crds, kubectl, phases, pod, record_of, run,
                     wait_for, wait_until_gone)
from harness.clocks import WrongClock
from harness.leftovers import ago, csi_node, intact, lease, make, node, owned_by, tidy, tracer
from harness.node import CGROUPS, UNIFIED
from harness.pods import pretend_running
from harness.records import why
from harness.proxy import Proxy

AGENT_ABSENT_AFTER = 90
TAKEOVER = 20
SKEW = 300


@pytest.fixture(scope="module", autouse=True)
def cluster():
    """Its own cleaners are paused, so whatever goes, we deleted."""
    install_crds("crds")
    api.create({"kind": "Node", "metadata": {"name": "bystander"}})
    with component("kube-controller-manager").paused():
        yield


@pytest.fixture(autouse=True)
def tidied():
    yield
    tidy()


def cleaner(quarantine="0s"):
    return Controller(f"--cleanup-quarantine={quarantine}", enable=["cleanup"])


def election():
    return api.get("Lease", "ebb-controller", "ebb-system")["spec"]


def leads(controller):
    return election().get("holderIdentity", "").endswith(f"_{controller.process.pid}")


def seconds_held_back(proxy, standby, since):
    """How long the standby went on reading the Lease without claiming it."""
    wait_for(lambda: leads(standby), timeout=120)
    claim = proxy.requests("PUT", "/leases/ebb-controller")[0]
    reads = [read.at for read in proxy.requests("GET", "/leases/ebb-controller") if since < read.at < claim.at]
    return reads[-2] - reads[1] if len(reads) > 3 else 0


def test_the_standby_takes_over_at_its_first_look_after_a_clean_stop(proxy):
    with Controller() as leader, proxy.route(Controller()) as standby:
        assert leads(leader)
        leader.stop()
        assert seconds_held_back(proxy, standby, time.monotonic()) == 0


def test_a_leader_frozen_past_its_lease_is_replaced_and_then_deletes_nothing(proxy):
    """It has found the Node gone and is about to act on that, when it stops. Then the Node returns."""
    with Proxy() as standbys, proxy.route(cleaner()) as leader, standbys.route(Controller()) as standby:
        with contextlib.ExitStack() as freeze:
            with proxy.silent("GET", "/v1/nodes/returning$") as read:
                kept = csi_node("returning")
                wait_for(lambda: read.hits)
                freeze.enter_context(leader.paused())
            assert 0 < seconds_held_back(standbys, standby, time.monotonic()) < TAKEOVER
            assert read.hits[0].status == 404
            node("returning")
            resumed = time.monotonic()
        wait_for(lambda: "lost the lease" in leader.log())
        assert intact(kept) and leads(standby)
        assert [each.path for each in proxy.requests() if each.at > resumed and each.method != "GET"
                and "/leases/" not in each.path] == []


@pytest.mark.parametrize("blow", ["killed", pytest.param("frozen", marks=pytest.mark.full)])
@pytest.mark.parametrize("meanwhile", ["adopted", "made anew"])
def test_a_delete_that_arrives_after_its_senders_term_takes_nothing_from_a_returned_node(proxy, blow, meanwhile):
    with proxy.route(cleaner()) as leader, cleaner() as standby, contextlib.ExitStack() as freeze:
        with proxy.hanging("DELETE", "/csinodes/returning$") as held:
            obj = csi_node("returning")
            wait_for(lambda: held.hits)
            freeze.enter_context(leader.paused())
            if meanwhile == "adopted":
                api.patch(obj, {"metadata": {"ownerReferences": owned_by(node("returning"))}})
            if blow == "killed":
                leader.kill()
            wait_for(lambda: leads(standby), timeout=120)
            if meanwhile == "made anew":
                wait_until_gone(obj)
                node("returning")
                obj = csi_node("returning")
            freeze.close()
        assert wait_for(lambda: held.hits[0].status) == 409
        assert intact(obj)


def running_pod(name, node_name):
    return pretend_running(make("Pod", name, spec=pod(name, spec={"nodeName": node_name})["spec"]))


def test_a_stale_record_of_a_killed_leader_does_not_replace_its_successors(proxy):
    node("drained")
    first, second = running_pod("first", "drained"), running_pod("second", "drained")
    with proxy.route(Controller()) as leader, Controller():
        kubectl("cordon", "drained")
        api.delete(first)
        record = wait_for(lambda: api.get("NodeTeardown", why("node/drained")["metadata"]["name"]))
        with proxy.hanging("PUT", "/nodeteardowns/") as held:
            api.delete(first, grace=0)
            wait_for(lambda: held.hits)
            leader.kill()
            api.delete(second, grace=0)
            wait_for(lambda: api.refresh(record)["status"].get("outcome") == "Emptied")
        assert wait_for(lambda: held.hits[0].status) == 409


def open_record(node_name):
    """Of a pod that was removed by force, and whose processes live on."""
    return make("PodTeardown", f"of-{node_name}", apiVersion="ebbtrace.io/v1alpha1",
                spec={"pod": {"namespace": "default", "name": "gone", "uid": f"of-{node_name}"},
                      "node": {"name": node_name}},
                status={"state": "InProgress", "evidence": "Kernel", "processesAlive": True, "forced": True})


@pytest.mark.full
def test_an_outage_is_not_taken_for_the_death_of_those_who_could_not_speak(proxy):
    cut_off = [tracer("cut-off", age=0), open_record("cut-off"), lease("deleted", age=0, seconds=5)]
    with proxy.route(cleaner(quarantine="60s")) as controller:
        api.delete(node("deleted"))
        wait_for(lambda: proxy.requests("GET", "/leases/deleted"))
        with proxy.down():
            holds_for(AGENT_ABSENT_AFTER + 5, lambda: controller.running, interval=1)
        wait_for(lambda: controller.log().count("leading") == 2)
        holds_for(15, lambda: list(map(api.refresh, cut_off)) == cut_off, interval=1)


@pytest.mark.full
def test_a_deleted_nodes_tracer_goes_once_its_agent_has_been_silent_for_90_seconds():
    nodes = [node("silent"), node("beating")]
    silent, beating, staying = (tracer(name, age=0) for name in ("silent", "beating", "bystander"))
    began = time.monotonic()
    with Controller():
        for each in nodes:
            api.delete(each)
        wait_for(lambda: api.patch(beating, {"status": {"heartbeatAt": ago(0)}}) and not api.refresh(silent),
                 timeout=2 * AGENT_ABSENT_AFTER, interval=2)
        assert time.monotonic() - began >= AGENT_ABSENT_AFTER
        holds_for(2, lambda: intact(beating, staying))


def assert_lies_within(record, began):
    """`began` is by the true clock, from before the teardown. The API's stamps are whole seconds."""
    status, elapsed = record["status"], time.time() - began
    assert -2 <= datetime.fromisoformat(status["startedAt"]).timestamp() - began <= elapsed + 2
    assert 0 <= status["durationMs"] <= (elapsed + 3) * 1000
    assert sum(phases(record).values()) == status["durationMs"]


@pytest.mark.parametrize("skew", [SKEW, -SKEW])
def test_a_controller_whose_clock_is_wrong_and_then_steps_keeps_its_lease_and_true_times(proxy, tmp_path, skew):
    name = f"skewed{skew}"
    node(name)
    early, late = running_pod("early", name), running_pod("late", name)
    # What a heartbeat says of its own time must not matter.
    followed = [tracer("traced", age=skew), open_record("traced")]
    kubectl("cordon", name)
    began = time.time()
    api.delete(early)
    clock = WrongClock(tmp_path, skew)
    with clock.govern(Controller()) as leader, proxy.route(Controller()) as standby:
        api.delete(late)
        episode = wait_for(lambda: api.get("NodeTeardown", why(f"node/{name}")["metadata"]["name"]))
        clock.step_to(-skew)
        renewed = election()["renewTime"]
        wait_for(lambda: election()["renewTime"] != renewed)
        api.delete(early, grace=0)
        assert_lies_within(record_of(early), began)
        assert leads(leader) and not proxy.requests("PUT")

        leader.stop()
        wait_for(lambda: leads(standby))
        api.delete(late, grace=0)
        wait_for(lambda: api.refresh(episode)["status"].get("outcome") == "Emptied")
        assert_lies_within(api.refresh(episode), began)
    assert list(map(api.refresh, followed)) == followed


@pytest.mark.parametrize("skew", [SKEW, -SKEW])
def test_ebb_on_a_machine_whose_clock_is_wrong_tells_true_times_and_finds_the_living(tmp_path, skew):
    name = f"asked{skew}"
    node(name)
    leaving = running_pod("leaving", name)
    kubectl("cordon", name)
    began = time.time()
    api.delete(leaving)
    wrongly = {"env": WrongClock(tmp_path, skew).environment}
    for subject in ("pod/leaving", f"node/{name}"):
        record = wait_for(lambda: (found := why(subject, **wrongly))["status"]["durationMs"] > 0 and found)
        assert_lies_within(record, began)

    tracer("bystander", age=2 * AGENT_ABSENT_AFTER)
    # With no kubelet, this is what an agent needs in order to start.
    (CGROUPS / ("" if UNIFIED else "memory") / "kubepods").mkdir(exist_ok=True)
    with Controller(), WrongClock(tmp_path / "node", -skew).govern(Agent(node=name)):
        findings = {each["topic"]: each for each in json.loads(
            run("ebb", "doctor", "-o", "json", check=False, **wrongly).stdout)}
    assert findings["controller"]["health"] == "Ok"
    assert findings["agents"]["detail"] == "running on 1 of 2 nodes; not on bystander"
