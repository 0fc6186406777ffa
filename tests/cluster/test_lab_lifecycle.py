# lab: none
"""A lab is private while it lives and leaves nothing when it ends, however it ends."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import REPO, run, wait_for
from harness.footprint import LABS, Footprint, lab_run_by

LAB = REPO / "tests/lab/lab"

pytestmark = pytest.mark.full


@pytest.fixture
def start_lab():
    started = []

    def start(script="echo in; exec sleep 1000"):
        process = subprocess.Popen([LAB, "run", "--no-cluster", "--", "sh", "-c", script],
                                   stdout=subprocess.PIPE, start_new_session=True)
        started.append(process)
        assert process.stdout.readline() == b"in\n"
        return process, Footprint(lab_run_by(process))

    yield start
    for process in started:
        process.terminate()
        process.communicate()


def test_run_passes_on_the_output_and_status_of_its_command():
    done = run(LAB, "run", "--no-cluster", "--", "sh", "-c", "hostname; pwd; exit 7", check=False)
    assert (done.stdout, done.returncode) == (f"node-a\n{Path.cwd()}\n", 7)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_to_the_caller_ends_the_lab(start_lab, ending):
    process, footprint = start_lab("setsid sleep 1000 & echo in; exec sleep 1000")
    assert footprint.remains()
    os.killpg(process.pid, ending)
    assert process.wait(timeout=30) != 0
    wait_for(lambda: footprint.remains() == [])


def test_the_next_lab_sweeps_up_after_a_killed_keeper():
    name = f"abandoned-{os.getpid()}"
    run(LAB, "up", "--name", name, "--no-cluster")
    footprint = Footprint(LABS / name)
    os.kill(int(run("pgrep", "--full", f"keeper {LABS / name}$").stdout), signal.SIGKILL)
    wait_for(lambda: not any(Path(f"/proc/{pid}").exists() for pid in footprint.processes))
    run(LAB, "run", "--no-cluster", "--", "true")
    assert footprint.remains() == []


def test_labs_do_not_see_each_other(start_lab):
    start_lab("mkdir /sys/fs/bpf/mine /sys/fs/cgroup/mine /run/mine; echo in; exec sleep 1001")
    look = "ls /sys/fs/bpf /sys/fs/cgroup /run; ps ax -o args"
    seen = run(LAB, "run", "--no-cluster", "--", "sh", "-c", look).stdout
    assert "mine" not in seen and "sleep 1001" not in seen


def test_a_lab_stays_from_up_to_down_and_changes_no_setting():
    def settings():
        return run("sysctl", "kernel.panic", "kernel.panic_on_oops", "kernel.hostname", "vm.overcommit_memory",
                   "net.ipv4.ip_forward").stdout

    name = ["--name", f"kept-{os.getpid()}"]
    before = settings()
    run(LAB, "up", *name)
    try:
        footprint = Footprint(LABS / name[1])
        assert "is up already" in run(LAB, "up", *name, check=False).stderr
        assert run(LAB, "exec", *name, "kubectl", "get", "nodes", "-o", "name").stdout == "node/node-a\n"
    finally:
        run(LAB, "down", *name)
    assert footprint.remains() == []
    assert settings() == before
    assert "no lab named" in run(LAB, "exec", *name, "true", check=False).stderr


def test_a_lab_that_cannot_start_shows_why():
    done = run(LAB, "run", "--reserved-memory", "plenty", "--", "true", check=False)
    assert done.returncode == 1
    assert "kubelet has exited" in done.stderr and "plenty" in done.stderr
