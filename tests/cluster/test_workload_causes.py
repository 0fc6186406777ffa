"""What a workload can do wrong, each beside the look-alike that must not be blamed."""

import gzip

import pytest

from harness import api, causes, chart, container, phases, pod, pre_stop, record_of, run, start_pods, workload
from harness.captures import assert_replays
from harness.waiting import PATIENCE, SLOW_MACHINE

GRACE = 3
CAPTURE = chart.STATE / "workloads.jsonl.gz"
SHARED_PIDS = {"shareProcessNamespace": True}


def shell(script):
    return ["sh", "-c", script]


def sidecar(name, command):
    return container(name, command, restartPolicy="Always")


# A shell runs its trap at once only in `wait`. On a busy node, a command in the foreground delays it by seconds.
# name: (the causes that its record must have, its command, more of the manifest)
CASES = {
    "clean": ([], workload("clean"), {}),
    "threads": ([], workload("threads"), {}),
    "sigwait": ([], workload("sigwait"), {}),
    "signalfd": ([], workload("signalfd"), {}),
    "forwarding-init": ([], workload("init", *workload("clean")), {}),
    "forwarding-trap": ([], shell("/bin/workload clean & trap 'kill $!; wait' TERM; wait"), {}),
    "default-action": ([], workload("no-handler"), {"spec": SHARED_PIDS}),
    "other-stop-signal": ([], shell("trap 'exit 0' QUIT; sleep 1000 & wait"), {"image": "lab.local/sigquit:1"}),
    "probed": ([], workload("clean"), {"readinessProbe": {"exec": {"command": ["true"]}, "periodSeconds": 1}}),
    "no-handler": (["SignalIgnored"], workload("no-handler"), {}),
    "ignores": (["SignalIgnored"], workload("ignore"), {}),
    "never-reads": (["SignalIgnored"], workload("blocked"), {}),
    "ignores-behind-init": (["SignalIgnored"], workload("init", *workload("ignore")), {}),
    "wrong-stop-signal": (["SignalIgnored"], workload("clean"), {"image": "lab.local/sigquit:1"}),
    "wrapper": (["SignalNotForwarded"], shell("/bin/workload clean; true"), {}),
    "trap-without-wait": (["SignalNotForwarded"], shell("trap 'exit 0' TERM; /bin/workload clean; true"), {}),
    "shared-wrapper": (["SignalNotForwarded"], shell("/bin/workload clean; true"), {"spec": SHARED_PIDS}),
    "slow": (["SlowShutdown"], workload("slow", 1500), {"grace": 30}),
    "slow-sigwait": (["SlowShutdown"], workload("sigwait", 1500), {"grace": 30}),
    "slow-signalfd": (["SlowShutdown"], workload("signalfd", 1500), {"grace": 30}),
    "never-exits": (["KilledAtDeadline"], workload("never-exit"), {}),
    "endless-trap": (["KilledAtDeadline"], shell("/bin/workload clean & trap 'sleep 100' TERM; wait"), {}),
    "oom": (["OomKilled"], workload("oom"), {"grace": 30, "resources": {"limits": {"memory": "48Mi"}}}),
    "exec-hook": (["SlowHook"], workload("clean"), {"grace": 30, "lifecycle": pre_stop(workload("hook", 1500))}),
    "sleep-hook": (["SlowHook"], workload("clean"), {"grace": 30, "lifecycle": {"preStop": {"sleep": {"seconds": 2}}}}),
    "http-hook": (["SlowHook"], shell("trap 'exit 0' TERM; nc -ll -p 80 -e sleep 2 & wait"),
                  {"grace": 30, "lifecycle": {"preStop": {"httpGet": {"port": 80}}}}),
    "hook-then-kill": (["KilledAtDeadline", "SlowHook"], workload("never-exit"),
                       {"grace": 8, "lifecycle": pre_stop(["sleep", "100"])}),
    "sidecars": (["SlowShutdown"], workload("slow", 1500),
                 {"grace": 30, "spec": {"initContainers": [sidecar("first", workload("clean")),
                                                           sidecar("second", workload("clean"))]}}),
}


@pytest.fixture(scope="module")
def installed(installable):
    # So many pods at once keep two cores busy, and that is not what these tests are about.
    with chart.installation(f"--overdue-platform={30 * PATIENCE}s", f"--capture={CAPTURE}",
                            controller={"replicas": 1}):
        yield


@pytest.fixture(scope="module")
def records(installed):
    # A pod without a request gets almost no CPU while the runtime is busy, and is then truly slow to exit.
    usual = {"grace": GRACE, "resources": {"requests": {"cpu": "100m"}}}
    manifests = [pod(name, command, **{**usual, **more}) for name, (_, command, more) in CASES.items()]
    at_once = 4 if SLOW_MACHINE else len(manifests) // 2
    found = {}
    for first in range(0, len(manifests), at_once):
        pods = start_pods(*manifests[first:first + at_once])
        for each in pods:
            api.delete(each)
        found |= {each["metadata"]["name"]: record_of(each, timeout=120) for each in pods}
    return found


def verdict(records, name):
    return records[name]["status"]["causes"][0]


@pytest.mark.parametrize("name", CASES)
def test_each_pod_gets_its_cause(records, name):
    status = records[name]["status"]
    assert sorted(causes(records[name])) == CASES[name][0], str(status)
    assert status["evidence"] == "Kernel", str(status)
    assert status["processesAlive"] is False
    assert sum(phases(records[name]).values()) == status["durationMs"]
    assert sum(cause["costMs"] for cause in status["causes"]) <= status["durationMs"]
    assert all(cause["detail"] and cause["fix"] and cause["container"] == "app" for cause in status["causes"])


def test_an_ignored_signal_is_billed_the_whole_shutdown(records):
    cause = verdict(records, "no-handler")
    assert cause["costMs"] == phases(records["no-handler"])["Shutdown"]
    assert cause["basis"] == "Observed"
    assert records["no-handler"]["status"]["containers"][0]["exitCode"] == 137


def test_verdicts_name_the_signal_and_the_process_that_missed_it(records):
    assert "SIGQUIT" in verdict(records, "wrong-stop-signal")["detail"]
    assert "child workload" in verdict(records, "wrapper")["detail"]
    assert "blocks" in verdict(records, "never-reads")["detail"]


def test_only_an_exec_hook_is_observed(records):
    assert [verdict(records, name)["basis"] for name in ("exec-hook", "sleep-hook", "http-hook")] == [
        "Observed", "Inferred", "Inferred"]


def test_sidecars_stop_in_reverse_order_and_their_wait_is_not_their_fault(records):
    status = records["sidecars"]["status"]
    assert [each["name"] for each in status["containers"]] == ["app", "second", "first"]
    assert phases(records["sidecars"])["Hook"] >= 1500


def test_an_ignored_signal_is_reported_while_the_grace_period_runs(installed):
    [deaf] = start_pods(pod("live", workload("no-handler"), grace=600))
    api.delete(deaf)
    status = record_of(deaf, state="InProgress")["status"]
    assert [cause["code"] for cause in status["causes"]] == ["SignalIgnored"]
    assert status["processesAlive"] is True


def test_the_capture_replays_to_the_same_records_and_holds_no_command_line(records):
    chart.uninstall()
    assert_replays(CAPTURE, records.values(), "workloads.jsonl.gz")
    text = gzip.decompress(CAPTURE.read_bytes())
    assert b"/bin/workload" not in text and b"WORKLOAD_LOG" not in text

    cut = CAPTURE.with_name("cut.gz")
    cut.write_bytes(CAPTURE.read_bytes()[:-2000])
    replay = run("ebb", "replay", cut)
    assert "is truncated" in replay.stderr and "SignalIgnored" in replay.stdout
