"""What real programs wait for while they stop, and that the advice for each ends the wait."""

import contextlib
import re
import socket
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from harness import Agent, api, ebb, holds_for, lab, node, pre_stop, record_of, run, timestamps, wait_for, workload
from harness.captures import assert_replays
from harness.holds import Hold
from harness.servers import (ASYNCIO, GO, GUNICORN, JAVA, NGINX, NODE_JS, PYTHON, SUPERVISORD, connect, needs_all,
                             server, start_servers)

GRACE = 4
PEER_PORT = 15432
EXPECTED = {"annotations": {"ebbtrace.io/expected-shutdown": "20s"}}
FIXED = {"env": {"FIXED": 1}}
# A shutdown of a few seconds needs a fix only if the pod was meant to be faster.
MEANT_FAST = {"grace": 30, "metadata": {"annotations": {"ebbtrace.io/expected-shutdown": "1s"}}}


def shell(script):
    return ["sh", "-c", script]


@dataclass
class Case:
    program: str
    situation: str
    command: list
    verdict: str  # the cause's code, and the kind of its wait
    words: str = ""  # a pattern for the details
    options: dict = field(default_factory=dict)
    request: bytes | None = None  # what a client sends on a connection that it then keeps open
    # Each changes the pod as the cause's fix says. A string names the program for the snippet in the fix.
    fixes: list = field(default_factory=list)
    full: bool = False

    @property
    def name(self):
        return re.sub(r"\W+", "-", f"{self.program} {self.situation}".lower())[:56].strip("-")

    def manifest(self, suffix="", **changes):
        options = {"grace": GRACE, "command": self.command, **self.options, **changes}
        environment = {"PEER": f"{node_address()}:{PEER_PORT}", **self.options.get("env", {}), **changes.get("env", {})}
        return server(self.name + suffix, **{**options, "env": environment})


def event_loop(program, command, full):
    return [
        Case(program, "answers a long request", [*command, "drain"], "KilledAtDeadline Requests",
             "answering 1 request on port 8080", fixes=[FIXED], full=full,
             request=b"GET /99000 HTTP/1.1\r\nHost: test\r\n\r\n"),
        Case(program, "calls a silent database", [*command, "peer"], "KilledAtDeadline Peer",
             rf"an answer from [\d.]+:{PEER_PORT}", fixes=[FIXED], full=full),
        Case(program, "waits for a child", [*command, "child"], "KilledAtDeadline Child", "child sleep .* never got",
             fixes=[FIXED], full=full),
        Case(program, "computes", [*command, "cpu"], "SlowShutdown Cpu", r"\d\.\d cores", MEANT_FAST,
             fixes=[FIXED], full=full),
        Case(program, "sets a timer", [*command, "timer"], "SlowShutdown Timer", "", MEANT_FAST,
             fixes=[FIXED, {"metadata": EXPECTED}], full=full),
    ]


SLOW = "/bin/workload slow 300"
CASES = [
    *event_loop("Node.js", NODE_JS, full=False),
    *event_loop("Python asyncio", ASYNCIO, full=True),
    *event_loop("Go", GO, full=True),
    *event_loop("Java", JAVA, full=True),
    Case("Node.js", "is PID 1 and has no handler", [*NODE_JS, "none"], "SignalIgnored", "^node .* default action",
         fixes=[{"command": [*NODE_JS, "exit"]}, {"command": ["tini", "--", *NODE_JS, "none"], "handles": False}]),
    Case("Python", "reads from a client", [*PYTHON, "drain"], "KilledAtDeadline Connections",
         r"\) waited for 1 connection on port 8080", request=b"", full=True),
    Case("Python", "connects to a host that has gone", [*PYTHON, "connect"], "SlowShutdown Peer",
         "to connect to 127.0.0.1:5432", MEANT_FAST, fixes=[FIXED]),
    Case("Python", "runs a command", [*PYTHON, "child"], "SlowShutdown Child", "child sleep", MEANT_FAST, full=True),
    Case("Python", "has a CPU limit of 50m", [*PYTHON, "throttled"], "SlowShutdown CpuLimit", r"50m for \d+% of",
         {**MEANT_FAST, "resources": {"limits": {"cpu": "50m"}}}, fixes=[{"resources": {}}]),
    Case("Python", "sleeps, and then computes briefly", [*PYTHON, "timer_then_cpu"], "SlowShutdown Timer", "slept",
         MEANT_FAST, full=True),
    Case("Python", "sleeps past its grace period", [*PYTHON, "timer"], "KilledAtDeadline Timer", "", {"grace": 2},
         fixes=[{"grace": 30, "metadata": EXPECTED}]),
    Case("Python", "needs more memory to stop", [*PYTHON, "allocate"], "OomKilled", "",
         {"resources": {"limits": {"memory": "64Mi"}}},
         fixes=[{"resources": {"limits": {"memory": "512Mi"}}, "metadata": EXPECTED}], full=True),
    Case("Python", "runs a process pool and has no handler", [*PYTHON, "pool"], "SignalIgnored", "^python3",
         fixes=[FIXED, {"command": ["tini", "--", *PYTHON, "pool"], "handles": False}]),
    Case("gunicorn", "has a request that sleeps", GUNICORN, "KilledAtDeadline Requests", "answering 1 request",
         request=b"GET /99000 HTTP/1.0\r\n\r\n"),
    Case("nginx", "gets SIGQUIT during a download", NGINX, "KilledAtDeadline Requests", "answering 1 request.* 8080",
         {"image": "lab.local/sigquit:1"}, request=b"GET /download HTTP/1.0\r\n\r\n"),
    # supervisord outlives its worker by up to a second. If it is inspected then, it is the subject of the sentence.
    # On a busy machine, Python's own exit waits seconds for a CPU. The worker must take longer than that.
    Case("supervisord", "has a slow worker", SUPERVISORD, "SlowShutdown Timer",
         r"^workload .* from supervisord|^supervisord .* workload \(pid \d+\) slept",
         {**MEANT_FAST, "env": {"PROGRAM": "/bin/workload slow 12000", "PATIENCE": 20}}, full=True),
    Case("tini", "runs a program that ignores SIGTERM", ["tini", "--", *workload("ignore")], "SignalIgnored",
         "but workload .* is set to ignore", fixes=[{"command": ["tini", "--", *workload("clean")]}]),
    Case("tini", "runs a program that carries on", ["tini", "--", *workload("never-exit")], "KilledAtDeadline Idle",
         "^workload .* from tini"),
    Case("tini", "runs a shell whose trap must wait", ["tini", "--", *shell(f"trap 'echo bye' TERM; {SLOW}; true")],
         "SignalNotForwarded", "^sh .* child workload", fixes=[{"command": ["tini", "--", *shell(f"exec {SLOW}")]}]),
    Case("tini", "runs Node.js, which answers a request", ["tini", "--", *NODE_JS, "drain"],
         "KilledAtDeadline Requests", r"node \(pid \d+\) was", request=b"GET /99000 HTTP/1.0\r\n\r\n", full=True),
    Case("dumb-init", "runs Go, which calls a silent database", ["dumb-init", *GO, "peer"], "KilledAtDeadline Peer",
         "^go-server .* from dumb-init", full=True),
    Case("A shell", "runs the program in the foreground", shell(f"{SLOW}; true"), "SignalNotForwarded",
         "child workload", fixes=[{"command": shell(f"exec {SLOW}")}, "sh", "dash", "bash"]),
    Case("A shell", "runs a pipeline", shell(f"exec {SLOW} | tee /tmp/log"), "SignalNotForwarded", "child workload",
         fixes=["sh", "dash", "bash"]),
    Case("A shell", "forwards to Java, which sets a timer",
         shell(f"{' '.join(JAVA)} timer & pid=$!; trap 'kill $pid; wait $pid' TERM; wait"), "SlowShutdown Timer",
         "^java .* from sh", MEANT_FAST, full=True),
    Case("A program", "handles only SIGQUIT", shell("trap 'echo exit 0 >>$WORKLOAD_LOG; exit' QUIT; "
                                                    "echo ready 0 >>$WORKLOAD_LOG; mkfifo /tmp/f; read </tmp/f"),
         "SignalIgnored", "no handler", fixes=[{"image": "lab.local/sigquit:1"}], full=True),
    Case("A preStop script", "sleeps in a loop", workload("clean"), "SlowHook Timer", r"sleep \(pid",
         {"grace": 30, "lifecycle": pre_stop(shell("for i in 1 2 3; do sleep 1; done"))},
         fixes=[{"metadata": EXPECTED}]),
    Case("A preStop script", "calls a silent server", workload("clean"), "SlowHook Peer", r"wget \(pid",
         {"lifecycle": pre_stop(shell("wget -q http://$PEER; true"))},
         fixes=[{"lifecycle": pre_stop(shell("wget -q http://$PEER & sleep 0.1; kill $!"))}]),
]


def is_long(case):
    return case.full or needs_all(case.command)


def cases_where(test):
    return [pytest.param(case, id=case.name, marks=[pytest.mark.full] * is_long(case)) for case in CASES if test(case)]


def node_address():
    return api.get("Node", lab.NODE)["status"]["addresses"][0]["address"]


def stop_all(cases_and_manifests, one_by_one=False):
    """Stops the pods a few at a time, and returns each pod with its record. One that computes stops alone."""
    stopped = []
    for first in range(0, len(cases_and_manifests), 12):
        cases, manifests = zip(*cases_and_manifests[first:first + 12])
        pods = start_servers(*manifests)
        with contextlib.ExitStack() as clients:
            for case, running in zip(cases, pods):
                if case.request is not None:
                    clients.enter_context(connect(running)).sendall(case.request)
            for case, running in zip(cases, pods):
                if one_by_one or "Cpu" in case.verdict:
                    api.delete(running)
                    record_of(running, timeout=120)
            for running in filter(api.refresh, pods):
                api.delete(running)
                node.catch_breath()
            stopped += [(running, record_of(running, timeout=120)) for running in pods]
    return stopped


@pytest.fixture(scope="module")
def capture(crds, tmp_path_factory):
    path = tmp_path_factory.mktemp("capture") / "waits.jsonl.gz"
    # The peer never accepts, so its connections open and stay silent.
    with socket.create_server(("", PEER_PORT)), Agent(f"--capture={path}") as agent:
        yield agent, path


@pytest.fixture(scope="module")
def records(capture, request):
    selected = {item.callspec.params.get("case").name for item in request.session.items
                if hasattr(item, "callspec") and not item.get_closest_marker("skip")}
    cases = [case for case in CASES if case.name in selected]
    return {case.name: record for case, (_, record) in zip(cases, stop_all([(c, c.manifest()) for c in cases]))}


def changes_for(fix, advice):
    if isinstance(fix, dict):
        return {key: value for key, value in fix.items() if key != "handles"}
    snippet = re.findall("`([^`]*PROGRAM[^`]*)`", advice)[0]
    return {"command": [fix, "-c", snippet.replace("PROGRAM", SLOW).replace("READER", "tee /tmp/log")]}


@pytest.fixture(scope="module")
def fixed(records):
    trials = [(case, fix, case.manifest(f"-{i}", **changes_for(fix, first_cause(records[case.name])["fix"])))
              for case in CASES if case.name in records for i, fix in enumerate(case.fixes)]
    # Beside the teardown of a dozen other pods, an interpreter can need more than a second to exit.
    stopped = stop_all([(case, manifest) for case, _, manifest in trials], one_by_one=True)
    return [(case, fix, *result) for (case, fix, _), result in zip(trials, stopped)]


def causes_of(running):
    return record_of(running, None)["status"]["causes"]


def own_causes(record):
    """A busy node can add causes of the platform."""
    return [cause for cause in record["status"]["causes"] if "container" in cause]


def first_cause(record):
    assert own_causes(record), record["status"]
    return own_causes(record)[0]


@pytest.mark.parametrize("case", cases_where(lambda case: True))
def test_each_program_gets_its_verdict(records, case):
    cause = first_cause(records[case.name])
    wait = cause.get("waitingOn", {})
    assert f"{cause['code']} {wait.get('kind', '')}".strip() == case.verdict, str(cause)
    assert re.search(case.words, f"{cause['detail']} {wait.get('detail', '')}"), str(cause)
    assert cause["severity"] == "Warning"


@pytest.mark.parametrize("case", cases_where(lambda case: case.fixes))
def test_the_fix_gives_a_clean_stop(fixed, case):
    trials = [trial for trial in fixed if trial[0] is case]
    assert len(trials) == len(case.fixes)
    for _, fix, running, record in trials:
        assert [cause for cause in own_causes(record) if cause["severity"] == "Warning"] == [], str(fix)
        assert "exit" in timestamps(running) or (isinstance(fix, dict) and not fix.get("handles", True)), str(fix)


def test_no_advice_names_what_is_there_or_cannot_work(records):
    advice = {name: first_cause(record)["fix"] for name, record in records.items()}
    assert [name for name in advice if name.startswith("tini") and "tini" in advice[name]] == []
    assert "exec" not in advice["python-runs-a-process-pool-and-has-no-handler"]
    assert "no effect in a pipeline" in advice["a-shell-runs-a-pipeline"]


def test_the_manual_explains_every_wait():
    manual = (lab.REPO / "docs/waits.md").read_text()
    slow = [case.verdict.split() for case in CASES if case.verdict.startswith(("Slow", "KilledAtDeadline"))]
    kinds = [kind for _, *named in slow for kind in named]
    assert kinds and [kind for kind in kinds if f"| `{kind}` |" not in manual] == []


def test_a_wait_is_named_while_it_lasts(capture):
    [running] = start_servers(server("live", [*NODE_JS, "drain"], grace=600))
    with contextlib.ExitStack() as clients:
        for _ in range(3):
            clients.enter_context(connect(running))
        api.delete(running)
        # The time of the close comes with a later read of the counters, which is worth one more write.
        wait_for(lambda: "its listener at" in str(first_cause(record_of(running, "InProgress")).get("waitingOn")))
        wait_for(lambda: first_cause(record_of(running, "InProgress"))["severity"] == "Warning")
        written = record_of(running, "InProgress")["metadata"]["resourceVersion"]
        answer = wait_for(lambda: re.search(r"\(\S+ so far, observed\).*node \(pid \d+\) closed its listener.* waits "
                                            r"for 3 connections on port 8080, idle for \d+\.\ds\. fix In Node.js, call",
                                            " ".join(ebb("why", "pod/live").split())))
        assert answer and record_of(running, "InProgress")["metadata"]["resourceVersion"] == written
        holds_for(3, lambda: record_of(running, "InProgress")["metadata"]["resourceVersion"] == written)
    assert first_cause(record_of(running))["waitingOn"]["kind"] == "Connections"


def test_a_slow_or_hung_fuse_mount_is_named_with_its_file_and_server(capture):
    folder = Path("/run/tmp/fuse")
    folder.mkdir()
    program = lab.REPO / "tests/servers/fuse.py"
    with Hold("fuse") as hold, node.process(sys.executable, program, folder, hold.file) as fuse:
        wait_for(folder.is_mount)
        [running] = start_servers(server("on-fuse", [*PYTHON, "write"], volumes={"/data": folder}, grace=4))
        api.delete(running)
        seen = {}
        for code in ("SlowShutdown", "BlockedInKernel"):
            [seen[code]] = wait_for(lambda: [cause["waitingOn"] for cause in causes_of(running)
                                             if cause["code"] == code])
        hold.release()
        record_of(running)
        run("umount", "--lazy", folder)
    for wait in seen.values():
        assert wait["kind"] == "Filesystem"
        assert wait["detail"].endswith(
            f"/data/journal on the fuse.slow mount /data, which is served by python3 (pid {fuse.pid}).")


def test_the_capture_replays_to_the_same_records(capture, records):
    agent, path = capture
    agent.stop()
    assert_replays(path, records.values(), "waits.jsonl.gz")
