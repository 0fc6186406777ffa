"""That a flood costs the pod that makes it, is counted, and makes no other record wrong."""

import pytest

from harness import Agent, api, causes, container, phases, pod, record_of, start_pods, wait_for, workload
from harness.agents import LISTEN, anonymous_kib, metric, pinned

FLAGS = ["--overdue-platform=60s", LISTEN]
# PID 1 replaces itself without end, and each of those is an event.
EXEC_FLOOD = ["sh", "-c", 'exec sh -c "$0" "$0"', 'exec sh -c "$0" "$0"']

pytestmark = pytest.mark.usefixtures("crds")


def deaf(name):
    return pod(name, workload("no-handler"), grace=2)


def records_of_deleting(*pods):
    for each in pods:
        api.delete(each)
    return [record_of(each, timeout=120) for each in pods]


def test_pods_that_fork_exec_and_signal_as_fast_as_they_can_cost_only_themselves():
    with Agent(*FLAGS) as agent:
        storms = [container(kind, workload("storm", kind)) for kind in ("fork", "exec", "signal")]
        stormy, bystander = start_pods(pod("stormy", spec={"containers": storms}), deaf("bystander"))
        assert metric("ebb_events_lost_total", reason="over_budget") == 0
        memory = anonymous_kib(agent)
        [flood] = start_pods(pod("flood", EXEC_FLOOD, grace=3))
        wait_for(lambda: metric("ebb_events_lost_total", reason="over_budget") > 0, timeout=120)

        of_storms, of_bystander, of_flood = records_of_deleting(stormy, bystander, flood)
        assert (of_storms["status"]["evidence"], len(of_storms["status"]["containers"])) == ("Kernel", 3)
        assert (of_bystander["status"]["evidence"], causes(of_bystander)) == ("Kernel", ["SignalIgnored"])
        assert (of_flood["status"]["evidence"], causes(of_flood)) == ("Partial", ["SignalIgnored"])
        assert metric("ebb_events_lost_total", reason="ring_full") == 0
        assert anonymous_kib(agent) < memory + 8192


def test_a_ring_that_overflows_marks_the_records_it_touched_and_no_others():
    with Agent(*FLAGS, "--ring-kib=4") as agent:
        spared, *touched = start_pods(deaf("spared"), *(deaf(f"touched-{n}") for n in range(4)))
        with agent.paused():
            for each in touched:
                api.delete(each)
            wait_for(lambda: not any(map(api.refresh, touched)), timeout=120)
            assert pinned("ebb_stats")[0]["lost_ring_full"] > 0
        for record in map(record_of, touched):
            assert (record["status"]["evidence"], causes(record)) == ("Partial", ["SignalIgnored"])
            assert phases(record)["Shutdown"] >= 1900
        wait_for(lambda: metric("ebb_events_lost_total", reason="ring_full") > 0)
        assert causes(*records_of_deleting(spared)) == ["SignalIgnored"]


def test_a_pod_that_a_full_map_has_no_room_for_gets_a_partial_record_and_no_false_cause():
    # A pod takes three entries: its own, its sandbox's and its container's.
    with Agent(*FLAGS, "--max-cgroups=3"):
        [followed] = start_pods(deaf("followed"))
        [unfollowed] = start_pods(deaf("unfollowed"))
        wait_for(lambda: metric("ebb_events_lost_total", reason="map_full") > 0)
        [blind] = records_of_deleting(unfollowed)
        assert blind["status"]["evidence"] == "Partial" and set(causes(blind)) <= {"Unexplained"}
        [seen] = records_of_deleting(followed)
        assert (seen["status"]["evidence"], causes(seen)) == ("Kernel", ["SignalIgnored"])
