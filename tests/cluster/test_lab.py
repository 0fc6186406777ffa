"""The lab and the harness do what the other tests take for granted."""

import json
import time

import pytest

from harness import (NODE, ApiError, api, component, holds_for, kubectl, pod, pre_stop, run, start_pod,
                     start_pods, timestamps, wait_for, wait_until_gone, workload)
from harness.lab import STATIC_PODS, cni_plugin

pytestmark = pytest.mark.full

KILLED = 137
HOLD = {"finalizers": ["lab.local/hold"]}


def boot_clock_ms():
    return time.clock_gettime(time.CLOCK_BOOTTIME) * 1000


def ending_of(held_pod):
    def terminated():
        return api.refresh(held_pod)["status"]["containerStatuses"][0]["state"].get("terminated")

    ending = wait_for(terminated)
    api.patch(held_pod, {"metadata": {"finalizers": None}})
    return ending


def test_the_node_runs_containerd_2():
    assert api.get("Node", NODE)["status"]["nodeInfo"]["containerRuntimeVersion"].startswith("containerd://2.")


def test_workloads_stop_the_way_their_mode_says():
    exit_codes = {
        "clean": 0, "slow 100": 0, "sigwait": 0, "signalfd 100": 0, "threads": 0, "memory 16": 0,
        "init /bin/workload clean": 0, "writer /tmp/file": 0,
        "no-handler": KILLED, "ignore": KILLED, "never-exit": KILLED, "blocked": KILLED,
    }
    pods = start_pods(*(pod(mode.split()[0], workload(*mode.split()), grace=2, metadata=HOLD)
                        for mode in exit_codes))
    for each in pods:
        api.delete(each)
    assert [ending_of(each)["exitCode"] for each in pods] == list(exit_codes.values())


@pytest.mark.parametrize("mode", ["burn", "storm fork", "storm exec", "storm signal"])
def test_busy_workloads_exit_on_sigterm(mode):
    assert run("timeout", "--preserve-status", "--kill-after=5", "0.5", "/run/lab/images/workload",
               *mode.split()).stdout == "ready\n"


def test_a_memory_limit_is_enforced():
    greedy = start_pod("greedy", workload("oom"), metadata=HOLD, resources={"limits": {"memory": "32Mi"}})
    api.delete(greedy)
    assert ending_of(greedy)["exitCode"] == KILLED
    assert boot_clock_ms() - timestamps(greedy)["term"] < 20_000, "it lasted until its grace period ended"


def test_a_started_pod_is_stopped_without_waiting_for_another_listing_of_containers():
    settled = start_pod("settled")
    killing = f"involvedObject.uid={settled['metadata']['uid']},reason=Killing"
    # No listing can finish, so a pod worker that waited for one would never begin.
    with component("containerd").paused():
        api.delete(settled)
        wait_for(lambda: api.list("Event", fieldSelector=killing))
    wait_until_gone(settled)


def test_a_workload_notes_its_times():
    slow = start_pod("timed", workload("slow", 300), lifecycle=pre_stop(workload("hook", 200)))
    api.evict(slow)
    wait_until_gone(slow)
    noted = timestamps(slow)
    assert list(noted) == ["ready", "hook-start", "hook-end", "term", "exit"]
    assert noted["hook-end"] - noted["hook-start"] >= 200
    assert noted["exit"] - noted["term"] >= 300


def test_the_sigquit_image_is_stopped_with_sigquit():
    script = "trap 'exit 3' QUIT; sleep 1000 & wait"
    quitter = start_pod("quitter", ["sh", "-c", script], image="lab.local/sigquit:1", metadata=HOLD)
    api.delete(quitter)
    assert ending_of(quitter)["exitCode"] == 3


def test_a_paused_kubelet_stops_no_pod():
    waiting = start_pod("waiting")
    assert kubectl("exec", "waiting", "--", "hostname") == "waiting\n"
    with component("kubelet").paused():
        api.delete(waiting)
        holds_for(1, lambda: "term" not in timestamps(waiting))
    wait_until_gone(waiting)
    assert "default/waiting" in component("kubelet").log()


def test_a_chained_cni_plugin_is_called(tmp_path):
    calls = tmp_path / "calls"
    with cni_plugin("spy", f'case $CNI_ARGS in *=spied*) echo "$CNI_COMMAND" >>{calls} ;; esac'):
        spied = start_pod("spied")
        api.delete(spied)
        wait_until_gone(spied)
    assert calls.read_text().split()[:2] == ["ADD", "DEL"]


def test_a_static_pod_follows_its_manifest():
    manifest = STATIC_PODS / "static.json"
    manifest.write_text(json.dumps(pod("static")))
    mirror = wait_for(lambda: api.get("Pod", f"static-{NODE}"))
    assert "kubernetes.io/config.mirror" in mirror["metadata"]["annotations"]
    manifest.unlink()
    wait_until_gone(mirror)


def test_a_full_node_of_pods_fits():
    pods = start_pods(*(pod(f"many-{number}") for number in range(110)))
    assert len({each["status"]["podIP"] for each in pods}) == 110
    for each in pods:
        api.delete(each)
    wait_until_gone(*pods, timeout=180)


def test_the_api_server_can_be_restarted():
    node = api.get("Node", NODE)
    component("kube-apiserver").kill()
    with pytest.raises(ApiError):
        api.refresh(node)
    component("kube-apiserver").start()
    assert wait_for(lambda: api.refresh(node), timeout=60)


def test_a_wait_that_fails_says_what_it_waited_for():
    with pytest.raises(AssertionError, match=r"waited 0 s for .*api.get\(\"Node\", \"absent\"\).*None"):
        wait_for(lambda: api.get("Node", "absent"), timeout=0)
