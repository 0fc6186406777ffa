"""Prepares the lab that all cases share."""

import subprocess
from pathlib import Path

from harness import chart, kubectl
from oci import NATIVE, Entry, File, Folder, Symlink, program, write_image

from .corpus import CASES
from .folders import REPO, fetch
from .manifests import SERVERS_NODE, image_for

SCRATCH = Path("/run/tmp/accuracy")
CAPTURE = "/var/lib/ebbtrace/capture.jsonl.gz"


def import_images() -> None:
    """They differ only in their stop signal."""
    busybox = fetch("runtime") / "busybox"
    applets = subprocess.check_output([busybox, "--list"], text=True).split()
    tree: dict[str, Entry] = {f"bin/{applet}": Symlink("busybox") for applet in applets}
    tree |= {"bin/busybox": program(busybox), "tmp": Folder(0o1777),
             "etc/passwd": File(b"root:x:0:0::/tmp:\nnobody:x:65534:65534::/tmp:\n"),
             "etc/group": File(b"root:x:0:\nnogroup:x:65534:\n")}
    containers = (each for case in CASES.values() for each in (*case.workload.containers, *case.beside))
    for signal in {container.signal for container in containers}:
        write_image(SCRATCH / "image.tar", image_for(signal), {NATIVE: tree}, {"StopSignal": signal})
        chart.import_image(SCRATCH / "image.tar")


def install_ebbtrace(capture: bool) -> None:
    """The controller is kept off the node that is drained, so that its own stop is in no answer."""
    chart.build_image(SCRATCH / "ebbtrace.tar")
    chart.import_image(SCRATCH / "ebbtrace.tar")
    kubectl("cordon", SERVERS_NODE)
    chart.deploy(*[f"--capture={CAPTURE}"] * capture)
    kubectl("uncordon", SERVERS_NODE)


def prepare(capture: bool) -> None:
    SCRATCH.mkdir()
    import_images()
    install_ebbtrace(capture)


def capture() -> bytes:
    """That of the node on which pods are stopped."""
    return subprocess.check_output([str(REPO / "tests/lab/on"), SERVERS_NODE, "cat", CAPTURE])
