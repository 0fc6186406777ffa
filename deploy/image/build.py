"""Builds ebbtrace's container image from the built programs and Debian's bpftool."""

import argparse
import io
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from oci import Entry, File, Folder, Symlink, Tree, pack, program, write_image

CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")
REPO = Path(__file__).resolve().parents[2]
CHART = REPO / "deploy/chart/Chart.yaml"
(VERSION,) = re.findall(r"^version: .* (\S+)$", CHART.read_text(), re.MULTILINE)
# The keys are the values of e_machine in an ELF header.
MACHINES = {62: ("amd64", "x86_64-linux-gnu"), 183: ("arm64", "aarch64-linux-gnu")}
SIZE_LIMIT = 60_000_000


def architecture_of(built: Path) -> tuple[str, str]:
    """Returns Debian's name for it, and the prefix of its tools."""
    with (built / "ebb").open("rb") as file:
        return MACHINES[int.from_bytes(file.read(20)[18:], "little")]


def stripped(path: Path, triplet: str) -> File:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        subprocess.run([f"{triplet}-strip", "-o", copy, path], check=True)
        return program(copy)


def libraries_of(path: Path, root: Path, triplet: str) -> dict[str, Entry]:
    """Returns the loader and the shared libraries, which it finds in `root`. ldd cannot read another architecture."""
    def find(name: str) -> Path:
        return next(path for prefix in ("usr", "") if (path := root / prefix / "lib" / triplet / name).exists())

    listing = subprocess.check_output(["readelf", "--dynamic", "--program-headers", path], text=True)
    found: dict[str, Entry] = {loader: program(find(Path(loader).name))
                               for loader in re.findall(r"interpreter: /(\S+)]", listing)}
    for name in re.findall(r"Shared library: \[(\S+)]", listing):
        if name.startswith("ld-linux"):
            continue
        library = find(name)
        found[f"lib/{triplet}/{name}"] = program(library)
        found |= libraries_of(library, root, triplet)
    return found


def root_file_system(built: Path) -> Tree:
    architecture, triplet = architecture_of(built)
    tools = Path(subprocess.check_output([REPO / "tools/fetch", "tools", architecture], text=True).strip(), "root")
    bpftool = tools / "usr/sbin/bpftool"
    tree: dict[str, Entry] = {
        "etc/passwd": File(b"root:x:0:0::/:/sbin/nologin\nebbtrace:x:65532:65532::/:/sbin/nologin\n"),
        "etc/group": File(b"root:x:0:\nebbtrace:x:65532:\n"),
        str(CERTIFICATES.relative_to("/")): File(CERTIFICATES.read_bytes()),
        "tmp": Folder(0o1777),
        "usr/bin/bpftool": program(bpftool),
        **libraries_of(bpftool, tools, triplet),
        # Only the demo's programs have shared libraries.
        **libraries_of(built / "ebb-multicall", Path("/"), triplet),
        "usr/bin/ebb": stripped(built / "ebb-multicall", triplet),
        "usr/bin/ebb-agent": Symlink("ebb"),
        "usr/bin/ebb-controller": Symlink("ebb"),
    }
    if size_of(tree) > SIZE_LIMIT:
        sys.exit(f"the image would be {size_of(tree) / 1e6:.0f} MB unpacked; the limit is {SIZE_LIMIT / 1e6:.0f} MB")
    return tree


def size_of(tree: Tree) -> int:
    return sum(len(entry.content) for entry in tree.values() if isinstance(entry, File))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("built", type=Path, help="the folder that holds the programs")
    parser.add_argument("output", type=Path, help="the archive to write")
    parser.add_argument("reference", nargs="?", default=f"localhost/ebbtrace:{VERSION}", help="the image's NAME:TAG")
    parser.add_argument("--also", type=Path, action="append", default=[], help="the programs of another architecture")
    parser.add_argument("--unpacked", action="store_true", help="write the image's files to a folder instead")
    arguments = parser.parse_args()
    if not re.fullmatch(r"[\w.:-]+(/[a-z0-9._-]+)+:[\w.-]+", arguments.reference):
        parser.error(f"{arguments.reference} is not of the form REGISTRY/NAME:TAG")

    trees = {architecture_of(built)[0]: root_file_system(built) for built in [arguments.built, *arguments.also]}
    if arguments.unpacked:
        with tarfile.open(fileobj=io.BytesIO(pack(next(iter(trees.values()))))) as tar:
            tar.extractall(arguments.output)
    else:
        write_image(arguments.output, arguments.reference, trees, {
            "Env": ["PATH=/usr/bin"], "Cmd": ["ebb"], "Labels": {"org.opencontainers.image.version": VERSION},
        })
    sizes = ", ".join(f"{size_of(tree) / 1e6:.1f} MB for {architecture}" for architecture, tree in trees.items())
    print(f"{arguments.output}: {arguments.reference}, unpacked {sizes}")


if __name__ == "__main__":
    main()
