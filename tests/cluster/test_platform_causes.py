"""What the kernel, the node and the API can do wrong. Each fault is real, and is named while it lasts."""

import contextlib
import functools
import os
import signal
from pathlib import Path

import pytest

from harness import (api, causes, chart, component, ebb, kubectl, lab, node, phases, pod, record_of, start_pod,
                     start_pods, timestamps, wait_for, wait_until_gone, workload)
from harness.captures import assert_replays
from harness.faults import CNI, FAULTS, arm, manifests, with_volume
from harness.waiting import PATIENCE

CAPTURE = chart.STATE / "faults.jsonl.gz"
OVERDUE = f"--overdue-platform={5 * PATIENCE}s"


def named(pod, code):
    def record():
        found = record_of(pod, state=None, timeout=0)
        assert code in causes(found), str(found["status"])
        return found

    try:
        return wait_for(record, timeout=45)
    except AssertionError:
        return api.get("PodTeardown", pod["metadata"]["uid"])


@pytest.fixture(scope="module")
def deploy(installable):
    """Installs, or replaces the agent with one that has these flags."""
    yield functools.partial(chart.deploy, controller={"replicas": 1})
    chart.uninstall()


@pytest.fixture(scope="module")
def installed(deploy):
    deploy(OVERDUE)


@pytest.fixture(scope="module")
def incident(deploy):
    """Every fault at once. For each pod, its record: live, from an agent that came late, and at the end."""
    with lab.cni_plugin("flaky", CNI), node.scratch_file_system() as disk:
        pods = {each["metadata"]["name"]: each for each in start_pods(*manifests(disk))}
        late = start_pods(pod("late-deaf", workload("no-handler"), grace=600 * PATIENCE),
                          pod("late-in-d", workload("writer", "/scratch/late"), grace=1,
                              **with_volume({"hostPath": {"path": str(disk)}})))
        with contextlib.ExitStack() as faults:
            arm(pods, disk, faults)
            for each in late:
                api.delete(each)
            wait_for(lambda: "0000000000004100" in Path(f"/proc/{node.main_pid(late[1])}/status").read_text())
            deploy(OVERDUE, f"--capture={CAPTURE}")
            for each in pods.values():
                api.delete(each)
                node.catch_breath()
            seen = {"live": {name: named(pods[name], FAULTS[name][0]) for name in FAULTS},
                    "late": [named(late[0], "SignalIgnored"), named(late[1], "BlockedInKernel")],
                    "stuck": ebb("stuck"), "why": ebb("why", "pod/main-in-d"), "mounted": ebb("why", "pod/held-volume")}
        os.kill(node.main_pid(late[0]), signal.SIGKILL)
        seen["final"] = {name: record_of(each, timeout=120) for name, each in pods.items()}
    return seen


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named_while_it_lasts(incident, name):
    code, alive, words = FAULTS[name]
    status = incident["live"][name]["status"]
    assert status["state"] == "InProgress"
    assert code in causes(incident["live"][name]), str(status)
    assert words in next(cause["detail"] for cause in status["causes"] if cause["code"] == code)
    assert alive in (None, status["processesAlive"])


@pytest.mark.parametrize("name", FAULTS)
def test_the_verdict_outlasts_the_fault_and_blames_no_look_alike(incident, name):
    record = incident["final"][name]
    # A busy kubelet is a true finding here, and the leader that exited did take its signal.
    others = {"KubeletLate", *(["SlowShutdown", "KilledAtDeadline"] if name == "leader-exit" else [])}
    assert set(causes(record)) - others == {FAULTS[name][0]}, str(record["status"])
    assert sum(phases(record).values()) == record["status"]["durationMs"]


def test_force_is_not_safe_while_a_volume_is_mounted(incident):
    assert "volume scratch is still mounted, so a forced delete is not safe" in " ".join(incident["mounted"].split())
    assert incident["live"]["finalizer"]["status"]["mountedVolumes"] == []


def test_a_blocked_thread_comes_with_its_stack(incident):
    assert any("vfs_write" in cause.get("stack", []) for cause in incident["live"]["main-in-d"]["status"]["causes"])
    assert "vfs_write" in incident["why"]
    assert "/scratch/main on the ext4 mount /scratch" in incident["why"]
    assert "not safe" in incident["why"]


def test_pods_stuck_before_the_agent_came_are_diagnosed_from_their_present_state(incident):
    assert [causes(record) for record in incident["late"]] == [["SignalIgnored"], ["BlockedInKernel"]]
    assert {record["status"]["evidence"] for record in incident["late"]} == {"Partial"}


def test_the_capture_replays_to_the_same_records(incident, installed):
    assert_replays(CAPTURE, incident["final"].values(), "faults.jsonl.gz")


def test_ebb_stuck_lists_them_all(incident):
    listed = {line.split()[1] for line in incident["stuck"].splitlines()[1:] if line}
    assert listed >= {*FAULTS, "late-deaf", "late-in-d"}


def test_a_forced_delete_is_followed_until_the_processes_die(installed):
    forced, usual = start_pods(pod("forced", workload("never-exit"), grace=600 * PATIENCE), pod("usual"))
    api.delete(forced)
    api.delete(usual)
    record_of(forced, state="InProgress")
    kubectl("delete", "pod/forced", "--force", "--grace-period=0")
    status = named(forced, "ForceDeletedAlive")["status"]
    assert (status["state"], status["processesAlive"], status["forced"]) == ("InProgress", True, True)
    assert "outlive" in ebb("stuck")

    os.kill(node.main_pid(forced), signal.SIGKILL)
    assert "ForceDeletedAlive" in causes(record_of(forced))
    # The kubelet's own last delete has no grace either.
    assert record_of(usual)["status"]["forced"] is False


def test_the_wait_of_a_finished_pod_for_its_finalizer_stays_in_its_record(installed):
    done = api.create(pod("done", ["true"], metadata={"finalizers": ["example.com/hold"]},
                          spec={"restartPolicy": "Never"}))
    wait_for(lambda: api.refresh(done)["status"]["phase"] == "Succeeded" and not node.find(
        node.CGROUPS, f"**/*pod{done['metadata']['uid'][:8]}*"))
    api.delete(done)
    waited = named(done, "Finalizer")["status"]["durationMs"]
    api.patch(done, {"metadata": {"finalizers": None}})
    record = record_of(done)
    assert causes(record) == ["Finalizer"] and record["status"]["durationMs"] >= waited


def test_a_reload_signal_from_the_node_is_not_the_stop_signal(installed):
    reloaded = start_pod("reloaded", lifecycle={"preStop": {"sleep": {"seconds": 2}}})
    main = node.main_pid(reloaded)
    os.kill(main, signal.SIGWINCH)
    api.delete(reloaded)
    os.kill(main, signal.SIGHUP)
    record = record_of(reloaded)
    assert (causes(record), record["status"]["containers"][0]["signal"]) == (["SlowHook"], "SIGTERM")


def test_a_stopped_kubelet_is_not_a_hook_and_its_mounts_are_not_stuck(installed):
    hooked = start_pod("waits-for-kubelet", lifecycle={"preStop": {"sleep": {"seconds": 1}}})
    with component("kubelet").paused():
        api.delete(hooked)
        assert "KubeletLate" in causes(named(hooked, "KubeletLate"))
    record = record_of(hooked)
    assert causes(record) == ["KubeletLate", "SlowHook"]
    assert phases(record)["Hook"] == 1000


def test_a_runtime_that_stops_after_the_signal_is_stalled(installed):
    slow = start_pod("waits-for-runtime", workload("slow", 500))
    api.delete(slow)
    wait_for(lambda: "term" in timestamps(slow), interval=0.005)
    with component("containerd").paused():
        assert "RuntimeStalled" in causes(named(slow, "RuntimeStalled"))
    wait_until_gone(slow)


def test_freeing_memory_is_a_slow_exit_and_not_a_hang(deploy):
    deploy("--overdue-platform=200ms")
    # An idle CPU frees this memory between two inspections. A busy neighbour with a much greater CPU weight makes
    # the exit last until it has been seen.
    big = start_pod("big", workload("memory", 4096))
    busy = start_pod("busy", workload("burn"), resources={"requests": {"cpu": "1"}})
    for each in (big, busy):
        os.sched_setaffinity(node.main_pid(each), {min(os.sched_getaffinity(0))})
    api.delete(big)
    live = named(big, "SlowExit")
    api.delete(busy)
    assert "SlowExit" in causes(live) and live["status"]["state"] == "InProgress"
    found = causes(record_of(big))
    assert "SlowExit" in found and "BlockedInKernel" not in found
