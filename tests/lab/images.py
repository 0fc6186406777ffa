"""images.py WORKLOAD BUSYBOX FOLDER: writes the lab's container images into FOLDER."""

import subprocess
import sys
from pathlib import Path

from oci import NATIVE, Entry, Folder, Symlink, program, write_image


def main(workload: Path, busybox: Path, folder: Path) -> None:
    applets = subprocess.check_output([busybox, "--list"], text=True).split()
    tree: dict[str, Entry] = {f"bin/{applet}": Symlink("busybox") for applet in applets}
    tree |= {"bin/busybox": program(busybox), "bin/workload": program(workload), "tmp": Folder(0o1777)}
    shell = {"Env": ["PATH=/bin"], "Cmd": ["sh"]}

    write_image(folder / "busybox.tar", "lab.local/busybox:1", {NATIVE: tree}, shell)
    write_image(folder / "sigquit.tar", "lab.local/sigquit:1", {NATIVE: tree}, {**shell, "StopSignal": "SIGQUIT"})
    write_image(folder / "pause.tar", "lab.local/pause:1", {NATIVE: {"pause": program(workload)}},
                {"Cmd": ["/pause", "sandbox"]})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
