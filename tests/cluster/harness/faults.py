"""Real faults of the kernel, the node and the API, each with a pod of its own."""

import os
import signal
from pathlib import Path

from . import node
from .api import api
from .commands import run
from .pods import pod, workload
from .waiting import PATIENCE, wait_for

CNI = """
[ "$CNI_COMMAND" = DEL ] && case "$CNI_ARGS" in
  *K8S_POD_NAME=slow-cni*) while [ -e /run/tmp/broken-cni ]; do sleep 0.1; done ;;
  *K8S_POD_NAME=failing-cni*) [ ! -e /run/tmp/broken-cni ] || exit 3 ;;
esac
"""

# name: (its cause, whether processes are alive meanwhile, what the verdict must name)
FAULTS = {
    "main-in-d": ("BlockedInKernel", True, "workload"),
    "child-in-d": ("BlockedInKernel", True, "workload"),
    "frozen": ("Frozen", True, "frozen"),
    "leader-exit": ("RuntimeStalled", True, "main thread"),
    "unreaped": ("PidNamespaceHeld", None, "nsenter"),
    "slow-cni": ("SlowNetwork", False, "flaky"),
    "failing-cni": ("SlowNetwork", False, "flaky keeps failing its DEL with exit status 3"),
    "held-volume": ("VolumeStuck", False, "held by sleep"),
    "nested-mount": ("VolumeStuck", False, "scratch/inner"),
    "stranger": ("CgroupHeld", False, "sleep"),
    "finalizer": ("Finalizer", False, "example.com/hold"),
}

# On cgroup v2 the kubelet kills a stranger, as it does in every v1 hierarchy.
if node.UNIFIED:
    del FAULTS["stranger"]


def with_volume(source):
    return {"spec": {"volumes": [{"name": "scratch", **source}]},
            "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}


def manifests(disk):
    on_disk = with_volume({"hostPath": {"path": str(disk)}})
    return [
        pod("main-in-d", workload("writer", "/scratch/main"), grace=2, **on_disk),
        pod("child-in-d", ["sh", "-c", "trap 'exit 0' TERM; /bin/workload writer /scratch/child & wait"], **on_disk),
        pod("frozen", grace=120 * PATIENCE),
        pod("leader-exit", workload("leader-exit"), grace=2),
        pod("unreaped"),
        pod("slow-cni"),
        pod("failing-cni"),
        pod("held-volume", **with_volume({"emptyDir": {"medium": "Memory"}})),
        pod("nested-mount", **with_volume({"emptyDir": {}})),
        pod("stranger"),
        pod("finalizer", metadata={"finalizers": ["example.com/hold"]}),
    ]


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def arm(pods, disk, faults):
    """Everything is undone when `faults` closes, a few at a time. If all went on at once, they would be slow."""
    def then_await(*names):
        faults.callback(wait_for, lambda: not any(
            "deletionTimestamp" in (api.refresh(pods[name]) or {"metadata": {}})["metadata"] for name in names))

    faults.callback(api.patch, pods["finalizer"], {"metadata": {"finalizers": None}})
    scratch = "volumes/kubernetes.io~empty-dir/scratch"
    faults.enter_context(node.process("sleep", 1000, cwd=node.directory_of(pods["held-volume"]) / scratch))
    inner = node.directory_of(pods["nested-mount"]) / scratch / "inner"
    run("mount", "--mkdir", "-t", "tmpfs", "tmpfs", inner)
    faults.callback(run, "umount", inner)
    if "stranger" in FAULTS:
        stranger = faults.enter_context(node.process("sleep", 1000))
        (node.cgroup_of(pods["stranger"], "unified") / "cgroup.procs").write_text(str(stranger.pid))

    faults.callback(node.catch_breath)
    Path("/run/tmp/broken-cni").touch()
    faults.callback(Path("/run/tmp/broken-cni").unlink)

    then_await("main-in-d", "child-in-d")
    faults.enter_context(node.frozen_file_system(disk))
    wait_for(lambda: state_of(node.main_pid(pods["main-in-d"])) == "D")

    then_await("unreaped")
    parent = faults.enter_context(node.process("nsenter", "-p", "-t", node.main_pid(pods["unreaped"]), "sleep", 1000))
    wait_for(lambda: run("pgrep", "-P", parent.pid, check=False).stdout)
    parent.send_signal(signal.SIGSTOP)
    faults.callback(lambda: (parent.send_signal(signal.SIGCONT), parent.wait()))

    then_await("frozen", "leader-exit")
    faults.enter_context(node.frozen_cgroup(pods["frozen"]))
    faults.callback(os.kill, node.main_pid(pods["leader-exit"]), signal.SIGKILL)
