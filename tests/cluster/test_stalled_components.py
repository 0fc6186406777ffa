"""A stalled shim, runtime or kubelet, and a slow start. Each is blamed in every phase, and no other component is."""

import contextlib

import pytest

from harness import (Agent, api, causes, component, ebb, lab, pod, pre_stop, record_of, start_pods, timestamps,
                     wait_for)
from harness.captures import assert_replays
from harness.holds import CNI_SCRIPT, Hold, SlowRegistry, shim_of, slow_unmounts, stopped

# The fault begins before the deletion, during the hook, during the shutdown, before the deadline, or during DEL.
MOMENTS = ["before", "hook", "shutdown", "deadline", "network"]
# The shim has exited by the time of the DEL.
SHIM_MOMENTS = MOMENTS[:-1]
# What a pod that is held at that moment earns by itself.
OWN_CAUSES = {"before": set(), "hook": {"SlowHook"}, "shutdown": {"SlowShutdown"}, "deadline": {"SignalIgnored"},
              "network": {"SlowNetwork"}}
# fault: (its cause, the culprit)
STALLS = {
    "shim": ("RuntimeStalled", "containerd-shim"),
    "unmount": ("RuntimeStalled", "containerd-shim"),
    "containerd": ("RuntimeStalled", "containerd"),
    "kubelet": ("KubeletLate", "kubelet"),
}
CASES = [(fault, moment) for fault in STALLS for moment in (MOMENTS if STALLS[fault][1] == fault else SHIM_MOMENTS)]
# pod: (its cause, words of the detail)
SLOW_STARTS = {
    "slow-add": ("SlowNetwork", "CNI plugin holds"),
    "slow-pull": ("SlowStart", "pull of image 127.0.0.1"),
    "post-start": ("SlowHook", "postStart"),
}


class Victim:
    """A pod that can be stopped at one moment of its teardown."""

    def __init__(self, fault, moment):
        self.name, self.moment, self.pod = f"{fault}-{moment}", moment, None
        self.hold = Hold(f"DEL.{self.name}" if moment == "network" else self.name)

    def manifest(self):
        if self.moment == "hook":
            return pod(self.name, grace=600, lifecycle=pre_stop(["sh", "-c", self.hold.script]))
        if self.moment == "shutdown":
            return pod(self.name, ["sh", "-c", f"trap '{self.hold.script}; exit' TERM; sleep 1000 & wait"], grace=600)
        if self.moment == "deadline":
            return pod(self.name, ["sleep", "1000"], grace=4)
        return pod(self.name, grace=600)


def blamed(a_pod, code, culprit=None):
    """The open record once it has that cause, or else as it is when the wait ends."""
    def record():
        found = record_of(a_pod, state=None, timeout=0)
        assert any(cause["code"] == code and culprit in (None, cause.get("culprit"))
                   for cause in found["status"]["causes"])
        return found

    with contextlib.suppress(AssertionError):
        return wait_for(record, timeout=20)
    return record_of(a_pod, state=None)


@contextlib.contextmanager
def killed(daemon):
    daemon.kill()
    try:
        yield
    finally:
        daemon.start()


def stall(fault):
    """Returns each pod's record during the fault and at the end."""
    victims = [Victim(*case) for case in CASES if case[0] == fault]
    at = {victim.moment: victim for victim in victims}
    with contextlib.ExitStack() as stack:
        for victim, running in zip(victims, start_pods(*(each.manifest() for each in victims))):
            victim.pod = running
            stack.enter_context(victim.hold)
        shims = [shim_of(victim.pod) for victim in victims]
        injections = {"shim": map(stopped, shims), "unmount": map(slow_unmounts, shims),
                      "containerd": [component("containerd").paused()], "kubelet": [killed(component("kubelet"))]}

        held = [each for each in victims if each.moment in ("hook", "shutdown", "network")]
        for victim in held:
            api.delete(victim.pod)
        wait_for(lambda: all(victim.hold.reached() for victim in held))
        api.delete(at["deadline"].pod)
        blamed(at["deadline"].pod, "SignalIgnored")
        for injection in injections[fault]:
            stack.enter_context(injection)
        api.delete(at["before"].pod)
        for victim in held:
            victim.hold.release()
        live = {victim.moment: blamed(victim.pod, *STALLS[fault]) for victim in victims}
    return {victim.moment: (live[victim.moment], record_of(victim.pod, timeout=90)) for victim in victims}


@pytest.fixture(scope="module")
def capture(crds, tmp_path_factory):
    path = tmp_path_factory.mktemp("capture") / "stalls.jsonl.gz"
    with lab.cni_plugin("holds", CNI_SCRIPT), Agent(f"--capture={path}") as agent:
        yield agent, path


@pytest.fixture(scope="module")
def stalls(capture):
    return {fault: stall(fault) for fault in STALLS}


@pytest.fixture(scope="module")
def slow_starts(capture):
    """For each pod, its record and `ebb why` while the start is held, and its final record."""
    with Hold("ADD.slow-add") as add, Hold("post-start") as hook, SlowRegistry() as registry:
        pods = {manifest["metadata"]["name"]: api.create(manifest) for manifest in (
            pod("slow-add"), pod("slow-pull", image=registry.image, imagePullPolicy="Always"),
            pod("post-start", lifecycle={"postStart": {"exec": {"command": ["sh", "-c", hook.script]}}}))}
        wait_for(lambda: add.reached() and hook.reached() and registry.asked.is_set())
        for each in pods.values():
            api.delete(each)
        live = {name: (blamed(each, SLOW_STARTS[name][0]), ebb("why", f"pod/{name}")) for name, each in pods.items()}
        add.release()
        hook.release()
        registry.released.set()
        seen = {name: (*live[name], record_of(each, timeout=90)) for name, each in pods.items()}
    seen["started later"] = "ready" in timestamps(pods["slow-add"]) or "ready" in timestamps(pods["slow-pull"])
    return seen


@pytest.mark.parametrize("fault, moment", CASES)
def test_a_stalled_component_is_named_and_no_other(stalls, fault, moment):
    for record in stalls[fault][moment]:
        found = {(cause["code"], cause.get("culprit")) for cause in record["status"]["causes"]
                 if cause["code"] not in {*OWN_CAUSES[moment], "Unexplained"}}
        assert found == {STALLS[fault]}, str(record["status"])
        if fault == "unmount":
            [wait] = [cause["waitingOn"] for cause in record["status"]["causes"] if cause["code"] == "RuntimeStalled"]
            assert wait["kind"] == "Filesystem" and "unmount" in wait["detail"]


@pytest.mark.parametrize("name", SLOW_STARTS)
def test_a_slow_start_is_named_and_force_is_not_safe(slow_starts, name):
    live, answer, final = slow_starts[name]
    code, words = SLOW_STARTS[name]
    assert "so a forced delete is not safe" in " ".join(answer.split())
    assert live["status"]["processesAlive"] or live["status"]["mayStart"]
    for record in (live, final):
        # The stop signal can come before the new process has set its handler.
        assert set(causes(record)) - {"Unexplained", "SignalIgnored"} == {code}, str(record["status"])
        assert words in next(cause["detail"] for cause in record["status"]["causes"] if cause["code"] == code)


def test_the_kubelet_did_start_a_container_after_the_deletion(slow_starts):
    assert slow_starts["started later"]


def test_the_capture_replays_to_the_same_records(capture, stalls, slow_starts):
    agent, path = capture
    agent.stop()
    finals = [final for moments in stalls.values() for _, final in moments.values()]
    assert_replays(path, finals + [slow_starts[name][2] for name in SLOW_STARTS], "stalls.jsonl.gz")
