"""That no record is lost, or told twice, when the agent, its disk, its clock or the API fails."""

import json
import os
import time
from datetime import datetime

import pytest

from harness import (NODE, Agent, api, causes, ebb, holds_for, kubectl, node, phases, pod, pre_stop, record_of, run,
                     start_pod, start_pods, timestamps, wait_for, wait_until_gone, workload)
from harness.agents import LISTEN, PINS, metric, outbox, sql
from harness.clocks import WrongClock
from harness.pods import deaf
from harness.proxy import Proxy

KERNEL_PHASES = {"Shutdown", "Runtime", "Network", "Cleanup"}
# However slow the machine, a healthy teardown then has no cause.
PATIENT = "--overdue-platform=60s"

pytestmark = pytest.mark.usefixtures("crds")


def uid(obj):
    return obj["metadata"]["uid"]


def end(stuck):
    run("kill", "-KILL", node.main_pid(stuck))


def test_an_agent_killed_before_during_and_after_a_teardown_tells_it_once():
    with Agent(PATIENT, LISTEN) as agent:
        before, during, throughout = start_pods(deaf("before"), deaf("during", grace=600), deaf("throughout"))
        api.delete(during)
        record_of(during, "InProgress")

        agent.kill()
        api.delete(throughout)
        stranger = start_pod("stranger")
        api.delete(stranger)
        wait_until_gone(throughout, stranger)
        agent.start()
        api.delete(before)
        end(during)

        records = [record_of(each) for each in (before, during, throughout)]
        assert [causes(record) for record in records] == [["SignalIgnored"]] * 3
        assert all(KERNEL_PHASES <= set(phases(record)) for record in records)
        assert [record["status"]["evidence"] for record in records] == ["Kernel", "Kernel", "Partial"]
        wait_for(lambda: metric("ebb_records_dropped_total", reason="unknown_pod") == 1)
        assert not api.get("PodTeardown", uid(stranger))

        agent.kill()
        agent.start()
        agent.stop()
        assert [record_of(each) for each in (before, during, throughout)] == records
        assert not PINS.exists()


def test_a_write_whose_reply_is_lost_is_not_made_again():
    with Proxy() as proxy, proxy.route(Agent(PATIENT, LISTEN)) as agent:
        healthy = start_pod("unanswered")
        with proxy.cutting(10, "POST", "podteardowns") as fault:
            # A slow kubelet causes an earlier version of the record, which must not be the write that is tested.
            with proxy.answering(503, "POST", "podteardowns") as refused:
                api.delete(healthy)
                wait_for(lambda: outbox(agent) == {uid(healthy): "Complete"} and refused.hits
                         and json.loads(refused.hits[-1].body)["status"]["state"] == "Complete", timeout=60)
            wait_for(lambda: len(fault.hits) > 1, "the agent to try again", timeout=60)
            record = record_of(healthy)
        wait_for(lambda: metric("ebb_outbox_records") == 0)
        assert not proxy.requests("PUT", "podteardowns") and record_of(healthy) == record


def test_after_a_reboot_old_records_are_finished_and_old_observations_are_not_believed():
    with Proxy() as proxy, proxy.route(Agent(PATIENT)) as agent:
        sent, unsent, held, finished = pods = start_pods(
            deaf("sent", grace=600), deaf("unsent", grace=600),
            pod("held", workload("no-handler"), grace=600, metadata={"finalizers": ["example.com/hold"]}),
            deaf("finished"))
        for each in (sent, held):
            api.delete(each)
            record_of(each, "InProgress")
        with proxy.answering(503, "POST", "podteardowns"):
            for each in (unsent, finished):
                api.delete(each)
            wait_for(lambda: outbox(agent) == {uid(unsent): "InProgress", uid(finished): "Complete"})
            agent.kill()

        # All that a reboot does to the agent: no processes, no pins, and another boot's file.
        for each in (sent, unsent, held):
            end(each)
        wait_until_gone(sent, unsent)
        wait_for(lambda: api.refresh(held)["metadata"]["deletionGracePeriodSeconds"] == 0)
        run("rm", "-r", PINS)
        sql(agent, "UPDATE boot SET id = 'earlier'")
        agent.flags.remove(PATIENT)
        agent.start()

        wait_for(lambda: causes(record_of(held, "InProgress")) == ["SignalIgnored", "Finalizer"])
        api.patch(held, {"metadata": {"finalizers": None}})
        records = [record_of(each) for each in pods]
        assert [record["status"]["evidence"] for record in records] == ["Partial"] * 3 + ["Kernel"]
        assert {(causes(record)[0], record["status"]["processesAlive"]) for record in records} == {
            ("SignalIgnored", False)}


def test_pins_of_another_layout_are_replaced():
    for version in ("v0", "v1"):
        (PINS / version).mkdir(parents=True)
        run("bpftool", "map", "create", PINS / version / "ebb_cgroups", "type", "hash", "key", 8, "value", 8,
            "entries", 1, "name", "ebb_old")
    with Agent(PATIENT):
        assert [path.name for path in PINS.iterdir()] == ["v1"]
        traced = start_pods(deaf("traced"))[0]
        api.delete(traced)
        assert causes(record_of(traced)) == ["SignalIgnored"]


@pytest.mark.parametrize("seconds", [0, pytest.param(300, marks=pytest.mark.full)])
def test_a_drain_during_an_outage_arrives_once_though_the_agent_restarts(seconds):
    with Proxy() as proxy, proxy.route(Agent(PATIENT, LISTEN)) as agent:
        heard, unheard, healthy = pods = start_pods(deaf("heard", grace=600), deaf("unheard"), pod("healthy"))
        api.evict(heard)
        record_of(heard, "InProgress")
        with proxy.down():
            began = time.monotonic()
            end(heard)
            kubectl("drain", NODE, "--force", "--timeout=120s")
            kubectl("uncordon", NODE)
            agent.stop()
            agent.start(wait=False)
            wait_for(lambda: "tracing goes on" in agent.log())
            holds_for(max(seconds - (time.monotonic() - began), 2), lambda: agent.running, interval=1)
            assert metric("ebb_api_requests_total") < 20 + seconds / 2
        records = [record_of(each) for each in pods]
        assert [causes(record) for record in records] == [["SignalIgnored"], ["SignalIgnored"], []]
        assert [record["status"]["evidence"] for record in records][1:] == ["Partial"] * 2
        assert all(record["status"]["durationMs"] < 120_000 for record in records)
        assert {"Runtime", "Network", "Cleanup"} <= set(phases(records[1]))
        assert [record["metadata"]["generation"] for record in records[1:]] == [1, 1]


def test_a_stop_during_an_outage_keeps_what_the_api_has_yet_to_explain():
    with Proxy() as proxy, proxy.route(Agent(PATIENT)) as agent:
        [unheard] = start_pods(deaf("unheard-of"))
        with proxy.down():
            api.delete(unheard)
            wait_until_gone(unheard)
            agent.stop()
        agent.start()
        assert causes(record_of(unheard)) == ["SignalIgnored"]


def test_a_full_outbox_drops_healthy_records_and_counts_them():
    with Proxy() as proxy, proxy.route(Agent(PATIENT, LISTEN, "--outbox-records=1")):
        notable, *healthy = start_pods(deaf("notable"), pod("healthy-1"), pod("healthy-2"))
        with proxy.answering(503, "POST", "podteardowns"):
            api.delete(notable)
            wait_for(lambda: metric("ebb_outbox_records") == 1)
            for each in healthy:
                api.delete(each)
            wait_for(lambda: metric("ebb_pod_teardown_duration_seconds_count") == 3, timeout=60)
        assert causes(record_of(notable)) == ["SignalIgnored"]
        assert metric("ebb_records_dropped_total", reason="outbox_full") == 2


@pytest.fixture
def small_disk(tmp_path):
    run("mount", "-t", "tmpfs", "-o", "size=2m", "small", tmp_path)
    yield tmp_path
    run("umount", tmp_path)


def test_a_full_disk_is_reported_and_the_file_catches_up_when_there_is_room(small_disk):
    agent = Agent(PATIENT, LISTEN, state_dir=small_disk / "state")
    with Proxy() as proxy, proxy.route(agent):
        sent, waiting = start_pods(deaf("despite-the-disk"), deaf("waiting"))
        agent.kill()
        run("dd", "if=/dev/zero", f"of={small_disk}/filler", "bs=4k", check=False)
        agent.start()
        api.delete(sent)
        assert record_of(sent)["status"]["evidence"] == "Kernel"
        with proxy.answering(503, "POST", "podteardowns"):
            api.delete(waiting)
            wait_for(lambda: metric("ebb_pod_teardown_duration_seconds_count") == 2, timeout=60)
            assert metric("ebb_storage_errors_total") > 0 and "records wait in memory" in agent.log()
            (small_disk / "filler").unlink()
            wait_for(lambda: outbox(agent) == {uid(waiting): "Complete"})
            agent.kill()
        agent.start()
        assert causes(record_of(waiting)) == ["SignalIgnored"]


def test_a_corrupt_state_file_is_reported_and_kept_for_a_look():
    with Agent(PATIENT, LISTEN) as agent:
        [survivor] = start_pods(deaf("survivor"))
        agent.kill()
        sql(agent, "PRAGMA wal_checkpoint(TRUNCATE)")
        with (agent.state_dir / "agent.db").open("r+b") as file:
            file.seek(4096)
            file.write(b"\xff" * 8192)
        agent.start()
        assert metric("ebb_storage_errors_total") > 0 and "it is corrupt" in agent.log()
        assert (agent.state_dir / "agent.db.corrupt").exists()
        api.delete(survivor)
        assert causes(record_of(survivor)) == ["SignalIgnored"]


def test_a_wall_clock_that_is_off_and_steps_changes_no_phase(tmp_path):
    clock = WrongClock(tmp_path, 7200)
    with clock.govern(Agent(PATIENT)):
        timed = start_pod("timed", workload("slow", 2000), lifecycle=pre_stop(workload("hook", 2000)))
        api.delete(timed)
        record_of(timed, state=None)
        clock.step_to(-600)
        wait_for(lambda: "term" in timestamps(timed))
        clock.step_to(3600)
        record, own = record_of(timed), timestamps(timed)
    assert datetime.fromisoformat(record["status"]["startedAt"]).timestamp() == pytest.approx(time.time(), abs=300)
    assert phases(record)["Hook"] == pytest.approx(own["term"] - own["hook-start"], abs=500)
    assert phases(record)["Shutdown"] == pytest.approx(own["exit"] - own["term"], abs=500)
    assert record["status"]["durationMs"] < 120_000


def test_a_pod_that_the_kubelet_stops_is_recorded_and_its_later_deletion_changes_nothing():
    with Agent(PATIENT, LISTEN) as agent:
        [overdue] = start_pods(deaf("past-its-deadline"))
        api.patch(overdue, {"spec": {"activeDeadlineSeconds": 1}})
        record = record_of(overdue)
        assert (causes(record), record["status"]["evidence"]) == (["SignalIgnored"], "Kernel")
        assert KERNEL_PHASES <= set(phases(record))
        assert "DeadlineExceeded" in ebb("why", "pod/past-its-deadline")
        assert "longer than the specified deadline" in ebb("why", "pod/past-its-deadline")
        api.delete(overdue)
        wait_until_gone(overdue)
        agent.stop()
        assert record_of(overdue) == record


@pytest.mark.full
def test_a_cgroup_that_the_kernel_cannot_free_is_reported_and_not_taken_for_a_new_teardown():
    with Agent(PATIENT, LISTEN) as agent:
        pinning = start_pod("pinning")
        container_id = pinning["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
        [container_cgroup] = node.cgroup_of(pinning).glob(f"*{container_id}*")
        # A zombie keeps its cgroup, and this one is reaped only when the block ends.
        with node.process("sh", "-c", 'echo $$ > "$0"', container_cgroup / "cgroup.procs") as zombie:
            os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
            api.delete(pinning)
            record_of(pinning)

            def reported():
                agent.kill()
                agent.start()
                return uid(pinning) in {each["podUid"] for each in api.get("NodeTracer", NODE)["status"]["heldCgroups"]}

            wait_for(reported, timeout=60, interval=4)
            holds_for(6, lambda: metric("ebb_records_dropped_total") == 0)
