"""`ebb-agent why` and an agent that starts late give the cause that an installed agent gives, or Unexplained."""

import contextlib
import datetime
import functools
import json
import os
import signal

import pytest

from harness import (NODE, Agent, api, causes, component, lab, node, pod, pre_stop, record_of, run, start_pods,
                     wait_for, wait_until_gone, workload)
from harness.faults import CNI, FAULTS, arm, manifests
from harness.holds import shim_of, stopped
from harness.waiting import PATIENCE

STUCK_FOR = 8
TRAP = "trap 'echo bye' TERM; /bin/workload clean; true"
# name: (its cause, its command, its hook)
WORKLOADS = {
    "deaf": ("SignalIgnored", workload("no-handler"), {}),
    "wrapper": ("SignalNotForwarded", ["sh", "-c", "/bin/workload clean; true"], {}),
    "trap": ("SignalNotForwarded", ["sh", "-c", TRAP], {}),
    "slow": ("SlowShutdown", workload("slow", 600_000), {}),
    "slept": ("SlowShutdown", workload("slow", 600_000), {"preStop": {"sleep": {"seconds": 1}}}),
    "sleeps": ("SlowHook", workload("clean"), {"preStop": {"sleep": {"seconds": 500}}}),
    "hooked": ("SlowHook", workload("clean"), pre_stop(["sh", "-c", "sleep 500; true"])),
}
EXPECTED = {name: case[0] for name, case in {**FAULTS, **WORKLOADS}.items()}
# Only events show these: a signal that was not passed on, and a DEL that is not running now.
MAY_BE_UNEXPLAINED = {"trap", "failing-cni"}


def age_of(deleted):
    metadata = deleted["metadata"]
    deadline = datetime.datetime.fromisoformat(metadata["deletionTimestamp"])
    return (datetime.datetime.now(datetime.UTC) - deadline).total_seconds() + metadata["deletionGracePeriodSeconds"]


def with_ongoing_cause(deleted):
    """A pod that has no process gets a first record for its quota, before any inspection."""
    record = record_of(deleted, "InProgress")
    assert any(cause["ongoing"] for cause in record["status"]["causes"]), str(record["status"])
    return record


def looked_at_late(pods):
    """Deletes the pods while no agent runs. Returns each program's records of them, by name."""
    for each in pods:
        last = api.delete(each)
        node.catch_breath()
    wait_for(lambda: age_of(last) > STUCK_FOR * PATIENCE)
    asked = json.loads(run("ebb-agent", "why", f"--node-name={NODE}", "-o", "json").stdout)
    with Agent():
        late = [wait_for(functools.partial(with_ongoing_cause, each)) for each in pods]
    run("ebb-agent", "purge")
    return {program: {each["spec"]["pod"]["name"]: each for each in records}
            for program, records in (("why", asked), ("late agent", late))}


@pytest.fixture(scope="module")
def incident(crds):
    with lab.cni_plugin("flaky", CNI), node.scratch_file_system() as disk:
        started = start_pods(*manifests(disk), *(pod(name, command, grace=600, lifecycle=hook)
                                                 for name, (_, command, hook) in WORKLOADS.items()))
        pods = {each["metadata"]["name"]: each for each in started if each["metadata"]["name"] in EXPECTED}
        with contextlib.ExitStack() as faults:
            arm(pods, disk, faults)
            seen = looked_at_late(pods.values())
        for name in WORKLOADS:
            os.kill(node.main_pid(pods[name]), signal.SIGKILL)
    return seen


@pytest.mark.parametrize("program", ["why", "late agent"])
@pytest.mark.parametrize("name", EXPECTED)
def test_a_stuck_pod_gets_its_cause_and_its_real_age(incident, program, name):
    record = incident[program][name]
    status = record["status"]
    allowed = {EXPECTED[name], *["Unexplained"] * (name in MAY_BE_UNEXPLAINED)}
    assert [cause["code"] for cause in status["causes"] if cause["ongoing"]][0] in allowed, str(status)
    assert status["durationMs"] >= 6000 and status["evidence"] == "Partial"
    assert not any("received" in cause["detail"] for cause in status["causes"])


@pytest.mark.parametrize("daemon, code", [("kubelet", "KubeletLate"), ("shim", "RuntimeStalled"),
                                          pytest.param("containerd", "RuntimeStalled", marks=pytest.mark.full)])
def test_a_stopped_daemon_is_not_a_slow_shutdown(crds, daemon, code):
    pods = start_pods(pod(f"{daemon}-plain"), pod(f"{daemon}-hook", lifecycle=pre_stop(["true"])))
    with contextlib.ExitStack() as faults:
        for pid in map(shim_of, pods) if daemon == "shim" else [component(daemon).pid]:
            faults.enter_context(stopped(pid))
        seen = looked_at_late(pods)
    assert [causes(records[each["metadata"]["name"]]) for records in seen.values() for each in pods] == [[code]] * 4
    wait_until_gone(*pods)
