# lab: --no-kubelet
"""Each finished record is printed once and gets its Events, through outages, restarts and failovers."""

import fcntl
import json
import os
import urllib.error
import urllib.request
import uuid

import pytest

from harness import Controller, api, component, install_crds, kubectl, pod, wait_for
from harness.agents import metric
from harness.leftovers import ago, csi_node, make, node, tidy
from harness.pods import pretend_running

PORT = 9465
LISTEN = f"--listen=127.0.0.1:{PORT}"
LABEL = "ebbtrace.io/exported"


@pytest.fixture(scope="module", autouse=True)
def cluster():
    install_crds("crds")
    api.create({"kind": "Node", "metadata": {"name": "bystander"}})
    with component("kube-controller-manager").paused():
        yield


@pytest.fixture(autouse=True)
def tidied():
    yield
    tidy()


def finished(age=0):
    """Stores a pod's finished record as an agent would, and returns its name."""
    uid = str(uuid.uuid4())
    make("PodTeardown", uid, apiVersion="ebbtrace.io/v1alpha1",
         spec={"pod": {"namespace": "default", "name": uid, "uid": uid}, "node": {"name": "bystander"}},
         status={"state": "Complete", "evidence": "Kernel", "startedAt": ago(age + 2), "durationMs": 2000,
                 "causes": [{"code": "SignalIgnored", "costMs": 2000}]})
    return uid


def healthy():
    uid = str(uuid.uuid4())
    make("PodTeardown", uid, {"labels": {"ebbtrace.io/namespace": "default"}}, apiVersion="ebbtrace.io/v1alpha1",
         spec={"pod": {"namespace": "default", "name": uid, "uid": uid}, "node": {"name": "bystander"}},
         status={"state": "Complete", "evidence": "Kernel", "startedAt": ago(2), "durationMs": 20})
    return uid


def has_event(name):
    return api.list("Event", fieldSelector=f"reason=SignalIgnored,involvedObject.uid={name}")


def labelled(name, kind="PodTeardown"):
    return LABEL in api.get(kind, name)["metadata"].get("labels", {})


def catch_up(controller):
    """Returns when the controller has exported a new record, and so has handled what it had queued."""
    last = finished()
    wait_for(lambda: controller.exported(last))
    if LISTEN in controller.flags:
        wait_for(lambda: metric("ebb_queue_depth", PORT, queue="announce") == 0)


def emptied(name):
    """Drains a new Node, and returns it with the name of its record."""
    drained = node(name)
    leaving = pretend_running(make("Pod", name, spec=pod(name, spec={"nodeName": name})["spec"]))
    kubectl("cordon", name)
    api.delete(leaving, grace=0)
    return drained, f"{drained['metadata']['uid']}-1"


def outcomes(controller, name):
    return [status["outcome"] for status in controller.exported(name)]


def observed(outcome):
    return metric("ebb_node_teardown_duration_seconds_count", PORT, outcome=outcome)


def test_what_finished_while_no_controller_ran_is_exported_once_whatever_its_age():
    names = [finished(age) for age in (0, 60, 86400)]
    with Controller(LISTEN) as controller:
        wait_for(lambda: all(controller.exported(name) and has_event(name) for name in names))
        controller.stop()
        controller.start()
        catch_up(controller)
    assert [len(controller.exported(name)) for name in names] == [1, 1, 1]


def test_what_arrived_during_an_outage_is_exported(proxy):
    with proxy.route(Controller(LISTEN)) as controller:
        with proxy.down():
            name = finished(age=60)
        wait_for(lambda: controller.exported(name) and has_event(name))
        catch_up(controller)
    assert len(controller.exported(name)) == 1


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_failover_repeats_no_line_and_no_node_duration(end):
    with Controller() as leader, Controller(LISTEN) as standby:
        name, (_, episode) = finished(), emptied(f"before-{end}")
        wait_for(lambda: leader.exported(name) and leader.exported(episode))
        if end == "kill":
            wait_for(lambda: labelled(name) and labelled(episode, "NodeTeardown"))
        getattr(leader, end)()
        catch_up(standby)
        assert (standby.exported(name), standby.exported(episode), observed("Emptied")) == ([], [], 0)


def test_healthy_records_share_one_write_and_a_failover_neither_repeats_nor_misses_one(proxy):
    with proxy.route(Controller()) as leader:
        with proxy.answering(500, "GET", "/podteardowns/") as reads:
            names = [healthy() for _ in range(50)]
            wait_for(lambda: all(map(leader.exported, names)))
        api.patch(api.get("PodTeardown", names[0]), {"metadata": {"labels": {"ticket": "42"}}})
        catch_up(leader)
    assert not reads.hits and 1 <= sum(map(labelled, names)) <= 5
    names.append(healthy())
    with Controller(LISTEN) as successor:
        wait_for(lambda: successor.exported(names[-1]))
        catch_up(successor)
    assert [len(leader.exported(name) + successor.exported(name)) for name in names] == [1] * len(names)


def test_a_stop_waits_for_the_label_of_a_printed_record(proxy):
    with proxy.route(Controller()) as leader, Controller(LISTEN) as standby:
        with proxy.hanging("PATCH", "/podteardowns/") as held:
            name = finished()
            wait_for(lambda: held.hits)
            leader.process.terminate()
        assert leader.process.wait(timeout=30) == 0
        catch_up(standby)
    assert (len(leader.exported(name)), standby.exported(name)) == (1, [])


def test_a_label_or_an_event_that_fails_is_retried_and_the_line_is_not(proxy):
    with proxy.route(Controller()) as controller:
        with proxy.answering(500, "PATCH") as labels, proxy.answering(500, "POST", "/events") as events:
            name = finished()
            wait_for(lambda: len(events.hits) >= 3 and len(labels.hits) >= 3)
        wait_for(lambda: labelled(name) and has_event(name))
    assert len(controller.exported(name)) == 1


def test_each_outcome_of_an_episode_is_exported_once():
    with Controller("--cleanup-quarantine=0s", LISTEN, enable=["cleanup"]) as controller:
        (_, returned), (doomed, deleted) = emptied("returned"), emptied("deleted")
        wait_for(lambda: outcomes(controller, returned) == outcomes(controller, deleted) == ["Emptied"])
        kubectl("uncordon", "returned")
        api.delete(doomed)
        wait_for(lambda: len(outcomes(controller, returned)) == len(outcomes(controller, deleted)) == 2)
        # This write comes after the record's label, so it conflicts once.
        csi_node("deleted")
        wait_for(lambda: api.get("NodeTeardown", deleted)["status"].get("cleaned") == ["CSINode/deleted"])
        catch_up(controller)
        assert outcomes(controller, returned) == ["Emptied", "Returned"]
        assert outcomes(controller, deleted) == ["Emptied", "Deleted"]
        assert (observed("Returned"), observed("Deleted")) == (1, 1)


def test_a_record_is_printed_before_it_expires():
    names = [finished(age=3600) for _ in range(10)]
    with Controller("--keep-records=0") as controller:
        wait_for(lambda: not any(api.get("PodTeardown", name) for name in names))
    assert [len(controller.exported(name)) for name in names] == [1] * 10


@pytest.mark.parametrize("output", ["full disk", "closed pipe"])
def test_a_line_that_cannot_be_written_is_counted_and_left_for_the_next_leader(output):
    reader, writer = os.pipe()
    os.close(reader)
    controller = Controller(LISTEN)
    with open("/dev/full", "w") as disk, open(writer, "w") as pipe:
        controller.output = disk if output == "full disk" else pipe
        with controller:
            name = finished()
            wait_for(lambda: metric("ebb_export_errors_total", PORT) > 0 and has_event(name))
            assert "cannot write to standard output" in controller.log() and controller.running
    controller.output = None
    with controller:
        wait_for(lambda: controller.exported(name))


def health():
    try:
        return urllib.request.urlopen(f"http://127.0.0.1:{PORT}/healthz").read().decode()
    except urllib.error.HTTPError as error:
        return error.read().decode()


def test_an_output_that_nobody_reads_is_shown_and_stops_neither_expiry_nor_the_controller():
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    os.set_blocking(reader, False)
    controller = Controller(LISTEN, "--keep-records=0")
    with open(reader, "rb") as pipe, open(writer, "w") as controller.output, controller:
        names = [finished(age=3600) for _ in range(20)]
        wait_for(lambda: not any(api.get("PodTeardown", name) for name in names))
        assert metric("ebb_export_errors_total", PORT) > 0 and "nothing reads it" in health()
        assert all(json.loads(line) for line in pipe.read().splitlines())
        wait_for(lambda: health() == "ok\n")
        finished(), finished()
        wait_for(lambda: "nothing reads it" in health())
