"""When real pods give their quota back, under each --quota-release. The quota has room for one pod."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from harness import Controller, api, holds_for, node, record_of, timestamps, wait_for, wait_until_gone, workload
from harness.holds import CNI_SCRIPT, Hold
from harness.lab import cni_plugin
from harness.quotas import Tenant, explanation, gated

CPU = "100m"


@pytest.fixture
def tenant(agent):
    with Tenant() as made:
        made.quota(CPU, CPU)
        yield made


def releasing(when):
    return Controller(f"--quota-release={when}", enable=["quota"])


def occupy(tenant, command=None):
    """A running pod that fills the quota, and one that waits for it."""
    old = tenant.pod("old", CPU, command, grace=600)
    wait_for(lambda: "ready" in timestamps(old) and api.refresh(old)["status"]["phase"] == "Running", timeout=60)
    new = tenant.pod("new", CPU)
    assert explanation(new)["reason"] == "OverRuntime"
    return old, new


@pytest.mark.parametrize("when", ["exited", "gone"])
def test_only_exited_admits_while_the_network_is_still_being_torn_down(when, tenant):
    with cni_plugin("holds", CNI_SCRIPT), releasing(when):
        with Hold("DEL.old"):
            old, new = occupy(tenant)
            api.delete(old)
            wait_for(lambda: record_of(old, None)["status"].get("processesAlive") is False)
            if when == "exited":
                wait_for(lambda: not gated(new))
            else:
                holds_for(1, lambda: gated(new))
            assert api.refresh(old)["status"]["phase"] == "Running"
        wait_until_gone(old)
        wait_for(lambda: not gated(new))


@pytest.mark.parametrize("grace", [None, 0], ids=["deleted", "forced"])
def test_exited_waits_for_a_pod_that_is_deleted_before_its_first_container(grace, tenant):
    with cni_plugin("holds", CNI_SCRIPT), releasing("exited"):
        with Hold("ADD.old") as add:
            old = tenant.pod("old", CPU, grace=2)
            wait_for(add.reached)
            new = tenant.pod("new", CPU)
            api.delete(old, grace=grace)
            wait_for(lambda: record_of(old, None)["status"].get("processesAlive") is False)
            holds_for(1, lambda: gated(new))
        wait_for(lambda: not gated(new), interval=0.01, timeout=60)
        assert not processes_of(old)


def processes_of(a_pod):
    """Those of its container, by their POD_UID. A CNI plugin has the UID too, but inside CNI_ARGS."""
    found = []
    for environment in node.find(Path("/proc"), "[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if f"POD_UID={a_pod['metadata']['uid']}".encode() in environment.read_bytes().split(b"\0"):
                found.append(int(environment.parent.name))
    return found


@contextlib.contextmanager
def forced_out(old):
    """A forced delete after an ordinary one leaves the first grace period to run. The block's end cuts it short."""
    process, = processes_of(old)
    try:
        api.delete(old)
        wait_for(lambda: "term" in timestamps(old))
        api.delete(old, grace=0)
        yield
    finally:
        os.kill(process, signal.SIGKILL)


@pytest.mark.parametrize("when", ["gone", "immediate"])
def test_other_policies_let_processes_exceed_the_quota_after_a_forced_delete(when, tenant):
    with releasing(when):
        old, new = occupy(tenant, workload("never-exit"))
        with forced_out(old):
            wait_for(lambda: "ready" in timestamps(new))
            assert processes_of(old) and processes_of(new)


def test_exited_waits_for_a_forced_pod_even_across_a_restart(tenant):
    with releasing("exited") as controller:
        old, new = occupy(tenant, workload("never-exit"))
        with forced_out(old):
            holds_for(1, lambda: gated(new))
            wait_for(lambda: record_of(old, None)["status"].get("forced"))
            controller.kill()
            controller.start()
            holds_for(1, lambda: gated(new))
            assert [each["pod"] for each in explanation(new)["leaving"]] == [f"{tenant.name}/old"]
            assert processes_of(old) and not api.refresh(old)
        wait_for(lambda: "ready" in timestamps(new))


@pytest.mark.full
def test_exited_waits_out_the_two_seconds_that_a_plain_forced_delete_leaves(tenant):
    with releasing("exited"):
        old, new = occupy(tenant, workload("never-exit"))
        api.delete(old, grace=0)
        wait_for(lambda: not gated(new), interval=0.01)
        assert not processes_of(old)


@pytest.mark.full
def test_exited_stops_waiting_once_the_agent_is_absent(tenant, agent):
    with releasing("exited"):
        old, new = occupy(tenant, workload("never-exit"))
        with forced_out(old):
            wait_for(lambda: record_of(old, None)["status"].get("forced"))
            agent.kill()
            holds_for(30, lambda: gated(new), interval=1)
            wait_for(lambda: not gated(new), timeout=120, interval=1)
        agent.start()
