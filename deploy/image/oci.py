"""Writes a one-layer container image as an archive that `ctr images import` and `docker load` both accept."""

import hashlib
import io
import json
import platform
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

MEDIA_TYPE = "application/vnd.oci.image"
NATIVE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]


@dataclass(frozen=True)
class File:
    content: bytes
    mode: int = 0o644


@dataclass(frozen=True)
class Symlink:
    target: str


@dataclass(frozen=True)
class Folder:
    mode: int = 0o755


Entry = File | Symlink | Folder
Tree = Mapping[str, Entry]


def program(path: Path) -> File:
    return File(path.read_bytes(), 0o755)


def pack(tree: Tree) -> bytes:
    """Owners and times are left at zero, so that the same tree always gives the same digest."""
    parents: Tree = {str(parent): Folder() for name in tree for parent in PurePosixPath(name).parents[:-1]}
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, entry in sorted({**parents, **tree}.items()):
            header = tarfile.TarInfo(name)
            if isinstance(entry, File):
                header.mode, header.size = entry.mode, len(entry.content)
                tar.addfile(header, io.BytesIO(entry.content))
            elif isinstance(entry, Symlink):
                header.type, header.linkname = tarfile.SYMTYPE, entry.target
                tar.addfile(header)
            else:
                header.type, header.mode = tarfile.DIRTYPE, entry.mode
                tar.addfile(header)
    return archive.getvalue()


def write_image(archive: Path, reference: str, trees: Mapping[str, Tree], settings: Mapping[str, object]) -> None:
    """`trees` has the files of each architecture. `settings` is the specification's `config`: Cmd, Env and so on."""
    files: dict[str, Entry] = {}

    def encode(document: object) -> bytes:
        return json.dumps(document).encode()

    def path_of(blob: Mapping[str, object]) -> str:
        return f"blobs/{blob['digest']}".replace(":", "/")

    def add_blob(kind: str, content: bytes) -> dict[str, object]:
        digest = "sha256:" + hashlib.sha256(content).hexdigest()
        blob = {"mediaType": f"{MEDIA_TYPE}.{kind}", "digest": digest, "size": len(content)}
        files[path_of(blob)] = File(content)
        return blob

    manifests = []
    for architecture, tree in trees.items():
        target: dict[str, object] = {"architecture": architecture, "os": "linux"}
        layer = add_blob("layer.v1.tar", pack(tree))
        config = add_blob("config.v1+json", encode(target | {
            "config": settings, "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
        }))
        manifest = add_blob("manifest.v1+json", encode({
            "schemaVersion": 2, "mediaType": f"{MEDIA_TYPE}.manifest.v1+json", "config": config, "layers": [layer],
        }))
        manifest["platform"] = target
        manifests.append(manifest)
        # Docker before 25 reads only this, and gets the first architecture.
        files.setdefault("manifest.json", File(encode([
            {"Config": path_of(config), "RepoTags": [reference], "Layers": [path_of(layer)]},
        ])))
    index = add_blob("index.v1+json", encode({
        "schemaVersion": 2, "mediaType": f"{MEDIA_TYPE}.index.v1+json", "manifests": manifests,
    }))
    index["annotations"] = {
        "io.containerd.image.name": reference,
        "org.opencontainers.image.ref.name": reference.rpartition(":")[2],
    }
    files["oci-layout"] = File(encode({"imageLayoutVersion": "1.0.0"}))
    files["index.json"] = File(encode({"schemaVersion": 2, "manifests": [index]}))
    archive.write_bytes(pack(files))
