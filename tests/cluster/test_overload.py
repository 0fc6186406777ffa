"""That a flood costs the pod that makes it, is counted, and makes no other record wrong."""

import pytest

from harness import (Agent, api, causes, container, node, phases, pod, record_of, run, start_pods, wait_for,
                     wait_until_gone, workload)
from harness.agents import CALM, LISTEN, anonymous_kib, metric, pinned
from harness.pods import deaf

FLAGS = [*CALM, LISTEN]
# PID 1 replaces itself without end, and each of those is an event.
EXEC_FLOOD = ["sh", "-c", 'exec sh -c "$0" "$0"', 'exec sh -c "$0" "$0"']

pytestmark = pytest.mark.usefixtures("crds")


def records_of_deleting(*pods):
    for each in pods:
        api.delete(each)
    return [record_of(each, timeout=120) for each in pods]


def lost(reason):
    return pinned("ebb_stats")[0][f"lost_{reason}"]


def test_pods_that_fork_exec_and_signal_as_fast_as_they_can_cost_only_themselves():
    with Agent(*FLAGS) as agent:
        storms = [container(kind, workload("storm", kind)) for kind in ("fork", "exec", "signal")]
        stormy, bystander = start_pods(pod("stormy", spec={"containers": storms}), deaf("bystander"))
        [of_storms] = records_of_deleting(stormy)
        assert (of_storms["status"]["evidence"], len(of_storms["status"]["containers"])) == ("Kernel", 3)
        assert lost("over_budget") == 0

        memory = anonymous_kib(agent)
        [flood] = start_pods(pod("flood", EXEC_FLOOD, grace=600))
        api.delete(flood)
        record_of(flood, "InProgress")
        before = lost("over_budget")
        wait_for(lambda: metric("ebb_events_lost_total", reason="over_budget") > before, timeout=120)
        [of_bystander] = records_of_deleting(bystander)
        assert (of_bystander["status"]["evidence"], causes(of_bystander)) == ("Kernel", ["SignalIgnored"])
        run("kill", "-KILL", node.main_pid(flood))
        of_flood = record_of(flood)
        assert (of_flood["status"]["evidence"], causes(of_flood)) == ("Partial", ["SignalIgnored"])
        assert lost("ring_full") == 0 and anonymous_kib(agent) < memory + 8192


def test_a_ring_that_overflows_marks_the_records_it_touched_and_no_others():
    with Agent(*FLAGS, "--ring-kib=4") as agent:
        spared, *touched = pods = start_pods(*(deaf(f"ring-{n}", grace=600) for n in range(5)))
        for each in pods:
            api.delete(each)
            record_of(each, "InProgress")
        with agent.paused():
            overflowed_early = lost("ring_full") > 0
            for each in touched:
                run("kill", "-KILL", node.main_pid(each))
            wait_until_gone(*touched, timeout=120)
        for record in map(record_of, touched):
            assert (record["status"]["evidence"], causes(record)[0]) == ("Partial", "SignalIgnored")
            assert {"Shutdown", "Runtime", "Cleanup"} <= set(phases(record))
        wait_for(lambda: metric("ebb_events_lost_total", reason="ring_full") > 0)

        marks = [entry["lost_ns"] for entry in pinned("ebb_cgroups") if spared["metadata"]["uid"] in str(entry)]
        before = lost("ring_full")
        run("kill", "-KILL", node.main_pid(spared))
        record = record_of(spared)
        assert len(marks) == 3 and causes(record) == ["SignalIgnored"]
        # A ring this small can overflow at other times, whenever the agent waits for a processor.
        assert overflowed_early or not any(marks)
        assert record["status"]["evidence"] == "Kernel" or overflowed_early or lost("ring_full") > before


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
