"""Debian's tracers, each filtered to this lab's own processes."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import node, run, wait_for
from harness.footprint import bpf_objects_held_by

SCRIPT = Path(__file__).with_name("teardown.bt")
CGROUPS_V2: Path = node.CGROUPS if node.UNIFIED else node.CGROUPS / "unified"


@dataclass(frozen=True)
class Peer:
    pid: int
    output: Path

    def lines(self) -> list[str]:
        return self.output.read_text(errors="replace").splitlines()


def own_cgroup_id() -> int:
    path = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    return (CGROUPS_V2 / path).stat().st_ino


@contextlib.contextmanager
def peer(*command: object, hooks: int = 1) -> Iterator[Peer]:
    """Once it has attached that many programs."""
    # They use classic tracepoints. The mount is the lab's own, and goes with it.
    if not os.path.ismount("/sys/kernel/tracing"):
        run("mount", "-t", "tracefs", "tracefs", "/sys/kernel/tracing")
    with (tempfile.NamedTemporaryFile() as output,
          node.process("stdbuf", "-oL", *command, stdout=output, stderr=subprocess.STDOUT) as process):
        started = Peer(process.pid, Path(output.name))

        def attached() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"{command[0]} exited {process.returncode}: {' '.join(started.lines())}")
            programs = {number for kind, number in bpf_objects_held_by(process.pid) if kind == "prog"}
            return len(programs) >= hooks and _is_polling(process.pid)

        wait_for(attached, f"{command[0]} to attach", timeout=120)
        yield started


def _is_polling(pid: int) -> bool:
    """Each of them waits for events in epoll, and only once it is set up."""
    return Path(f"/proc/{pid}/wchan").read_text() in ("ep_poll", "do_epoll_wait")


def bpftrace(pod_cgroup_id: int = 0, pod_pid: int = 0) -> contextlib.AbstractContextManager[Peer]:
    return peer("bpftrace", SCRIPT, own_cgroup_id(), pod_cgroup_id, pod_pid,
                hooks=SCRIPT.read_text().count("\ntracepoint:"))
