# lab: none
"""The causes on other container runtimes than containerd 2 with Debian 12's runc, each in a lab of its own."""

import pytest

from harness import REPO, run

pytestmark = pytest.mark.full


def in_lab(runtimes, *command):
    options = [word for runtime in runtimes for word in ("--runtime", runtime)]
    return run(REPO / "tests/lab/lab", "run", *options, "--", *command, cwd=REPO, timeout=900).stdout


@pytest.mark.parametrize("runtime, program, version", [("containerd-1.6", "containerd", " 1.6."),
                                                       ("containerd-1.7", "containerd", " 1.7."),
                                                       ("crun", "runc", "crun version 1.27"),
                                                       ("runc-1.4", "runc", "runc version 1.4")])
def test_each_workload_gets_its_cause(runtime, program, version):
    tests = "/usr/bin/python3 -m pytest tests/cluster/test_workload_causes.py"
    assert version in in_lab([runtime], "sh", "-ec", f"{program} --version; {tests}")


def test_gvisor():
    # Its shim is built against the sources of containerd 1.6.
    in_lab(["containerd-1.6", "gvisor"], "/usr/bin/python3", "-m", "pytest", "tests/cluster/runtimes/test_gvisor.py")
