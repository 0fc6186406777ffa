# lab: none
"""The tarball, the .deb, the krew plugin and a clone, each installed outside the checkout, do the main job."""

import json
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest
import yaml

from harness import NODE, REPO, run

BUILD = Path(os.environ["EBB_BIN"]).parent
CAPTURE = REPO / "tests/unit/userspace/diagnosis/captures/workloads.jsonl.gz"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, timeout=600)
    return folder


@pytest.fixture(scope="module")
def prefix(packages):
    run("dpkg", "--extract", next(packages.glob("*.deb")), packages / "root")
    return packages / "root/usr"


def test_the_tarball_holds_the_same_as_the_deb(packages, prefix):
    listed = run("tar", "--list", "--file", next(packages.glob("*.tar.gz"))).stdout.split()
    assert {name.partition("/")[2].rstrip("/") for name in listed} >= {str(path.relative_to(prefix))
                                                                       for path in prefix.rglob("*")}


def test_the_packages_hold_the_licences_of_what_the_programs_contain(prefix):
    documents = prefix / "share/doc/ebbtrace"
    listed = {line.split()[0] for line in (documents / "packages.txt").read_text().splitlines()}
    assert {"curl", "libelf-dev"} <= listed
    assert {"curl", "libelf-dev", "libc6", "libstdc++6"} <= {path.name for path in (documents / "licenses").iterdir()}


def test_everything_has_the_version_of_the_chart(packages, prefix, image, tmp_path):
    helm = run(REPO / "tools/fetch", "helm").stdout.strip() + "/helm"
    chart = yaml.safe_load(run(helm, "show", "chart", REPO / "deploy/chart").stdout)
    version = chart["version"]
    reference = f"localhost/ebbtrace:{version}"
    assert chart["appVersion"] == version
    assert run("dpkg-deb", "--field", next(packages.glob("*.deb")), "Version").stdout.strip() == version
    for manifests in (run(helm, "template", REPO / "deploy/chart", "--kube-version=1.34.0").stdout,
                      (REPO / "deploy/manifests/ebbtrace.yaml").read_text()):
        assert set(re.findall(r"image: (\S+)", manifests)) == {reference}
    manual = "".join(page.read_text() for page in [REPO / "README.md", *REPO.glob("docs/**/*.md")])
    assert set(re.findall(r"ebbtrace:(\d+\.\d+\.\d+)", manual)) == {version}
    with tarfile.open(image) as archive:
        [manifest] = json.load(archive.extractfile("manifest.json"))
        labels = json.load(archive.extractfile(manifest["Config"]))["config"]["Labels"]
        tarfile.open(fileobj=archive.extractfile(manifest["Layers"][0])).extractall(tmp_path)
    assert manifest["RepoTags"] == [reference]
    assert labels["org.opencontainers.image.version"] == version
    for folder in (prefix / "bin", tmp_path / "usr/bin"):
        for name in ("ebb", "ebb-agent", "ebb-controller"):
            assert run(folder / name, "--version").stdout.split() == [name, version]


def in_lab(prefix, script):
    """A lab hides dpkg's database, so packages are made outside one and only used in it."""
    environment = {**os.environ, "EBB_BIN": str(prefix / "bin")}
    lab = REPO / "tests/lab/lab"
    return run(lab, "run", "--", "bash", "-ec", script, env=environment, cwd=prefix, timeout=300).stdout


def assert_explains_a_teardown(prefix):
    assert "SignalIgnored" in in_lab(prefix, f"""
        helm template --include-crds share/ebbtrace/deploy/chart | grep podteardowns.ebbtrace.io
        kubectl apply --filename share/ebbtrace/deploy/crds
        kubectl wait --for=condition=Established --filename share/ebbtrace/deploy/crds
        bin/ebb-agent --node-name={NODE} &
        kubectl run deaf --image=lab.local/busybox:1 --image-pull-policy=Never -- sleep 1000
        kubectl wait --for=create nodetracer/{NODE} --timeout=60s
        kubectl wait --for=condition=Ready pod/deaf --timeout=60s
        kubectl delete pod/deaf --grace-period=2
        kubectl ebb why pod/deaf --watch
    """)


def test_the_packaged_programs_explain_a_teardown(prefix):
    assert_explains_a_teardown(prefix)


@pytest.mark.full
def test_programs_installed_from_a_clone_explain_a_teardown(tmp_path):
    """Of the last commit, so a file that was never added fails here. The clone goes before they run."""
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    run("git", "clone", "--depth=1", REPO.as_uri(), clone)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("EBB_")}
    run("./run", "build", cwd=clone, env=environment, timeout=3000)
    run("cmake", "--install", "build", "--prefix", prefix, cwd=clone)
    shutil.rmtree(clone)
    assert_explains_a_teardown(prefix)


# Each script prints the candidates for the command line in $LINE. zsh completes only on a terminal, so its
# completion system is replaced by a `compadd` that prints.
SHELLS = {
    "bash": 'source <(ebb completion bash); COMP_WORDS=($LINE); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _ebb; '
            'echo "${COMPREPLY[@]}"',
    "zsh": 'compdef() { :; }; compadd() { print -- ${@[${@[(i)--]}+1,-1]}; }; source <(ebb completion zsh); '
           'words=(${=LINE}); CURRENT=$#words; _ebb',
    "fish": "ebb completion fish | source; complete --do-complete $LINE",
}


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("typed, offered", [("wh", "why"), ("why --wa", "--watch"), ("why -o h", "html"),
                                            ("check no", "node/"), ("rem", "remove-batch-resources"),
                                            ("-n shop verify dep", "deploy/"), ("completion z", "zsh")])
def test_completion(prefix, shell, typed, offered, tmp_path):
    environment = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "LINE": f"ebb {typed}", "HOME": str(tmp_path)}
    assert run(shell, "-c", SHELLS[shell], env=environment).stdout.split() == [offered]


def install_with_krew(dist, architecture, root):
    """Returns the plugin. krew checks the manifest, and the archive against its checksum."""
    run("git", "init", root / "index/default")
    [archive] = dist.glob(f"*_{architecture}.tar.gz")
    krew = run(REPO / "tools/fetch", "krew").stdout.strip() + "/kubectl-krew"
    run(krew, "install", f"--manifest={dist}/ebb.yaml", f"--archive={archive}",
        env={**os.environ, "KREW_ROOT": str(root), "KREW_ARCH": architecture, "KREW_NO_UPGRADE_CHECK": "1"})
    return root / "bin/kubectl-ebb"


def test_krew_installs_the_archive(tmp_path):
    run(REPO / "tools/package", tmp_path, "https://example.com/files/", BUILD)
    run("sha256sum", "--check", "--strict", "SHA256SUMS", cwd=tmp_path)
    spec = yaml.safe_load((tmp_path / "ebb.yaml").read_text())["spec"]
    [target] = spec["platforms"]
    assert (tmp_path / target["uri"].removeprefix("https://example.com/files/")).exists()
    plugin = install_with_krew(tmp_path, target["selector"]["matchLabels"]["arch"], tmp_path / "krew")
    assert "SignalIgnored" in run(plugin, "replay", CAPTURE).stdout
    assert spec["version"] == "v" + run(plugin, "--version").stdout.split()[1]


@pytest.mark.full
def test_the_arm64_archive_gives_the_same_answers(tmp_path):
    run(REPO / "tools/package", tmp_path, "https://example.com", BUILD, BUILD / "arm64")
    plugin = install_with_krew(tmp_path, "arm64", tmp_path / "krew")
    assert run("qemu-aarch64", plugin, "replay", CAPTURE).stdout == run(BUILD / "bin/ebb", "replay", CAPTURE).stdout


@pytest.mark.full
def test_the_image_has_working_programs_for_both_architectures(tmp_path):
    run("/usr/bin/python3", REPO / "deploy/image/build.py", BUILD / "bin", tmp_path / "image", "--also",
        BUILD / "arm64/bin")
    with tarfile.open(tmp_path / "image") as image:
        def blob(descriptor):
            return image.extractfile("blobs/" + descriptor["digest"].replace(":", "/"))

        [index] = json.load(image.extractfile("index.json"))["manifests"]
        for manifest, machine in zip(json.load(blob(index))["manifests"], ["x86_64", "aarch64"], strict=True):
            root = tmp_path / manifest["platform"]["architecture"]
            tarfile.open(fileobj=blob(json.load(blob(manifest))["layers"][0])).extractall(root)
            for name in ("ebb", "ebb-agent", "ebb-controller", "bpftool"):
                assert name in run(f"qemu-{machine}", "-L", root, root / "usr/bin" / name, "--version").stdout
