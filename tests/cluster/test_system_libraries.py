# lab: none
"""The builds with Debian's -dev packages: plain CMake, in a minimal root and without a network, and the demo's."""

import os
from pathlib import Path

import pytest

from harness import REPO, run

pytestmark = pytest.mark.full

BIN = Path(os.environ["EBB_BIN"])
CAPTURE = "tests/unit/userspace/diagnosis/captures/workloads.jsonl.gz"
BUILD = """
    cmake -B build-system -DEBB_TESTS=ON -DCMAKE_BUILD_TYPE=None -DCMAKE_COMPILE_WARNING_AS_ERROR=ON \
        -DCMAKE_UNITY_BUILD={unity} -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
    cmake --build build-system --target ebb ebb-agent ebb-controller
"""


# `./run` compiles each folder as one unit, which hides a missing #include.
@pytest.mark.parametrize("release, unity", [("bookworm", "OFF"), ("trixie", "ON")])
def test_programs_built_with_shared_libraries_give_the_same_answers(release, unity):
    def inside(*command):
        return run(REPO / "tests/in-debian", release, *command, timeout=3000).stdout

    inside("tools/packages", "build", "libraries")
    inside("unshare", "--net", "sh", "-ec", BUILD.format(unity=unity))
    assert "libcurl.so" in inside("ldd", "build-system/bin/ebb")
    for name, *arguments in [["ebb", "--version"], ["ebb-agent", "--version"], ["ebb-controller", "--version"],
                             ["ebb", "replay", CAPTURE]]:
        assert inside(f"build-system/bin/{name}", *arguments) == run(BIN / name, *arguments, cwd=REPO).stdout


def test_the_demo_runs_the_programs_that_it_builds():
    output = run(REPO / "run", "demo", timeout=3000).stdout
    assert "pod/shell-wrapper in default took" in output and "SignalNotForwarded" in output
