# lab: none
"""What `./run demo` and `./run lab up` do once the build is over."""

import os
import re
import signal
import subprocess

import pytest

from harness import REPO, run, wait_for
from harness.footprint import Footprint, lab_run_by
from harness.waiting import SLOW_MACHINE

VERDICTS = {
    "no-handler": "SignalIgnored",
    "shell-wrapper": "SignalNotForwarded",
    "slow-hook": "SlowHook",
}


class Demo:
    """Follows the demo to the start of the rollout, when all of it is running, and notes what it occupies."""

    def __init__(self, process):
        self.process = process
        self.output = ""
        while "== Rolling" not in self.output:
            line = process.stdout.readline()
            assert line, f"the demo ended early:\n{self.output}"
            self.output += line
        self.footprint = Footprint(lab_run_by(process))
        assert self.footprint.bpf_objects

    def finish(self):
        self.output += self.process.stdout.read()
        print(self.output)
        return self.process.wait()

    def answer_to(self, command):
        """What it printed after the last time it showed that command."""
        assert f"\n$ {command}\n" in self.output
        return re.split(r"\n(?:\$|==) ", self.output.rpartition(f"\n$ {command}\n")[2])[0]


@pytest.fixture
def start_demo(image):
    with subprocess.Popen([REPO / "tools/demo/demo", image], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, start_new_session=True) as process:
        yield lambda: Demo(process)
        process.terminate()


def test_the_demo_tells_its_story_and_leaves_nothing(start_demo):
    demo = start_demo()
    assert demo.finish() == 0

    for name in ("healthy", "big-cache", *VERDICTS):
        answer = demo.answer_to(f"ebb why pod/{name}")
        assert name in answer and "Shutdown" in answer
        assert [code for code in VERDICTS.values() if code in answer] == ([VERDICTS[name]] if name in VERDICTS else [])
    failed = [int(count) for count in re.findall(r"The client saw (\d+) of", demo.output)]
    assert failed[0] > 0 and failed[-1] == 0
    assert re.search(r"harm +Connections(Refused|Dropped) in container app", demo.output)
    assert re.search(r"patch +Add a preStop sleep of \d+s to container app", demo.answer_to("ebb fix deploy/web"))
    # An emulated runtime is slow enough to be a cause.
    assert SLOW_MACHINE or ": passed\n" in demo.answer_to("ebb verify deploy/web")
    assert "shell-wrapper" in demo.answer_to("ebb why node/node-a")

    rises = re.findall(r"batch-memory rose from (\d+) MiB to (\d+) MiB", demo.output)
    assert any(int(after) - int(before) > 256 for before, after in rises)
    assert "nodemetric.slo.koordinator.sh/node-a" in demo.output and "nodeslo.slo.koordinator.sh/node-a" in demo.output
    assert "No resources found" in demo.answer_to("kubectl get nodemetrics,nodeslos")
    assert "\x1b" not in demo.output

    wait_for(lambda: demo.footprint.remains() == [])


@pytest.mark.full
def test_ctrl_c_leaves_nothing(start_demo):
    demo = start_demo()
    os.killpg(demo.process.pid, signal.SIGINT)
    assert demo.finish() != 0
    assert "== Deleting the node" not in demo.output
    wait_for(lambda: demo.footprint.remains() == [])


@pytest.mark.full
def test_a_lab_to_play_in_has_ebbtrace_working(image):
    lab, name = REPO / "tests/lab/lab", f"--name play-{os.getpid()}".split()

    def inside(*command):
        return run(lab, "exec", *name, *command).stdout

    run(lab, "up", *name)
    try:
        inside(REPO / "tests/lab/install", image)
        inside("kubectl", "run", "web", "--image=lab.local/busybox:1", "--", "sleep", "1000")
        inside("kubectl", "wait", "--for=condition=Ready", "pod/web")
        inside("kubectl", "delete", "pod/web", "--grace-period=3")
        wait_for(lambda: "SignalIgnored" in inside("ebb", "why", "pod/web"), interval=0.5)
    finally:
        run(lab, "down", *name)
