"""A pod as its node sees it: cgroups, processes and directories; and ways to get them stuck."""

import contextlib
import glob
import subprocess
import tempfile
import time
from pathlib import Path

from .commands import run
from .waiting import SLOW_MACHINE

CGROUPS = Path("/sys/fs/cgroup")
UNIFIED = (CGROUPS / "cgroup.controllers").exists()


def find(folder, pattern):
    """Path.glob fails if a folder is removed while it reads, and cgroups, processes and logs come and go."""
    return [folder / path for path in glob.glob(pattern, root_dir=folder, recursive=True)]


def cgroup_of(pod, controller="memory"):
    root = CGROUPS if UNIFIED else CGROUPS / controller
    uid = pod["metadata"]["uid"]
    return next(path for name in (uid, uid.replace("-", "_")) for path in find(root, f"kubepods*/**/*pod{name}*"))


def main_pid(pod, container=0):
    container_id = pod["status"]["containerStatuses"][container]["containerID"].rpartition("/")[2]
    return min(map(int, (next(cgroup_of(pod).glob(f"*{container_id}*")) / "cgroup.procs").read_text().split()))


def directory_of(pod):
    return Path("/var/lib/kubelet/pods") / pod["metadata"]["uid"]


def catch_breath():
    """On a slow machine, waits a while for an idle moment. Overloaded, its runtime and network are truly slow."""
    def idle_ticks():
        return int(Path("/proc/stat").read_text().split()[4])

    for _ in range(15 if SLOW_MACHINE else 0):
        before = idle_ticks()
        time.sleep(1)
        if idle_ticks() - before >= 10:
            return


@contextlib.contextmanager
def process(*command, **options):
    """A process on the node, for as long as the block lasts."""
    child = subprocess.Popen([str(word) for word in command], **options)
    try:
        yield child
    finally:
        child.kill()
        child.wait()


@contextlib.contextmanager
def frozen_cgroup(pod):
    file, freeze, thaw = ("cgroup.freeze", "1", "0") if UNIFIED else ("freezer.state", "FROZEN", "THAWED")
    control = cgroup_of(pod, "freezer") / file
    control.write_text(freeze)
    try:
        yield
    finally:
        with contextlib.suppress(FileNotFoundError):
            control.write_text(thaw)


@contextlib.contextmanager
def scratch_file_system():
    """A small ext4 of this test's own, the only kind that may be frozen."""
    folder = Path(tempfile.mkdtemp())
    image, mount_point = folder / "image", folder / "mounted"
    mount_point.mkdir()
    run("mkfs.ext4", "-q", image, "16M")
    run("mount", "-o", "loop", image, mount_point)
    try:
        yield mount_point
    finally:
        run("umount", "--lazy", mount_point)


@contextlib.contextmanager
def frozen_file_system(mount_point):
    """Writers block in state D. The thaw is armed first, and comes by itself if this process dies."""
    thaw = subprocess.Popen(["sh", "-c", 'trap "" INT TERM; timeout 300 cat; fsfreeze -u "$0"', mount_point],
                            stdin=subprocess.PIPE, start_new_session=True)
    try:
        run("fsfreeze", "-f", mount_point)
        yield
    finally:
        thaw.communicate()
