"""Builds ebbtrace's container image from the built programs and this machine's libraries."""

import argparse
import io
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from oci import Entry, File, Folder, Tree, pack, program, write_image

PROGRAMS = ["ebb", "ebb-agent", "ebb-controller"]
CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")
CHART = Path(__file__).resolve().parents[1] / "chart/Chart.yaml"
SIZE_LIMIT = 60_000_000


def default_reference() -> str:
    (version,) = re.findall(r"^appVersion: (\S+)", CHART.read_text(), re.MULTILINE)
    return f"localhost/ebbtrace:{version}"


def stripped(path: Path) -> File:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        subprocess.run(["strip", "-o", copy, path], check=True)
        return program(copy)


def libraries_of(path: Path) -> list[Path]:
    listing = subprocess.check_output(["ldd", path], text=True)
    if "not found" in listing:
        sys.exit(f"{path} needs a library that this machine lacks:\n{listing}")
    return [Path(library) for library in re.findall(r"(/\S+) \(0x", listing)]


def root_file_system(built: Path) -> Tree:
    bpftool = shutil.which("bpftool") or sys.exit("bpftool is not on PATH")
    tree: dict[str, Entry] = {
        "etc/passwd": File(b"root:x:0:0::/:/sbin/nologin\nebbtrace:x:65532:65532::/:/sbin/nologin\n"),
        "etc/group": File(b"root:x:0:\nebbtrace:x:65532:\n"),
        str(CERTIFICATES.relative_to("/")): File(CERTIFICATES.read_bytes()),
        "tmp": Folder(0o1777),
    }
    for path in [*(built / name for name in PROGRAMS), Path(bpftool)]:
        tree[f"usr/bin/{path.name}"] = stripped(path)
        tree |= {str(library.relative_to("/")): program(library) for library in libraries_of(path)}
    return tree


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("built", type=Path, help="the folder that holds the programs")
    parser.add_argument("output", type=Path, help="the archive to write")
    parser.add_argument("reference", nargs="?", default=default_reference(), help="the image's NAME:TAG")
    parser.add_argument("--unpacked", action="store_true", help="write the image's files to a folder instead")
    arguments = parser.parse_args()
    if not re.fullmatch(r"[\w.:-]+(/[a-z0-9._-]+)+:[\w.-]+", arguments.reference):
        parser.error(f"{arguments.reference} is not of the form REGISTRY/NAME:TAG")

    tree = root_file_system(arguments.built)
    size = sum(len(entry.content) for entry in tree.values() if isinstance(entry, File))
    if size > SIZE_LIMIT:
        sys.exit(f"the image would be {size / 1e6:.0f} MB unpacked, and the limit is {SIZE_LIMIT / 1e6:.0f} MB")

    if arguments.unpacked:
        with tarfile.open(fileobj=io.BytesIO(pack(tree))) as tar:
            tar.extractall(arguments.output)
    else:
        write_image(arguments.output, arguments.reference, tree, {"Env": ["PATH=/usr/bin"], "Cmd": ["ebb"]})
    print(f"{arguments.output}: {arguments.reference}, {size / 1e6:.1f} MB unpacked")


if __name__ == "__main__":
    main()
