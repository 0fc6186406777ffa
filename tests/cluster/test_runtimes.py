# lab: none
"""The causes on other container runtimes than Debian 12's, each in a lab of its own."""

import pytest

from harness import REPO, run

pytestmark = pytest.mark.full


def in_lab(runtime, *command):
    return run(REPO / "tests/lab/lab", "run", "--runtime", runtime, "--", *command, cwd=REPO, timeout=900).stdout


@pytest.mark.parametrize("runtime, program, version", [("containerd-1.7", "containerd", " 1.7."),
                                                       ("crun", "runc", "crun version 1.27"),
                                                       ("runc-1.4", "runc", "runc version 1.4")])
def test_each_workload_gets_its_cause(runtime, program, version):
    tests = "/usr/bin/python3 -m pytest tests/cluster/test_workload_causes.py"
    assert version in in_lab(runtime, "sh", "-ec", f"{program} --version; {tests}")


def test_gvisor():
    in_lab("gvisor", "/usr/bin/python3", "-m", "pytest", "tests/cluster/runtimes/test_gvisor.py")
