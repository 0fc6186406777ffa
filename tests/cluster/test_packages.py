# lab: none
"""The tarball, the .deb and a clone, each installed outside the checkout, do the main job."""

import os
import shutil
from pathlib import Path

import pytest

from harness import NODE, REPO, run

BUILD = Path(os.environ["EBB_BIN"]).parent


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, timeout=600)
    return folder


@pytest.fixture(scope="module")
def prefix(packages):
    run("dpkg", "--extract", next(packages.glob("*.deb")), packages / "root")
    return packages / "root/usr"


def test_the_deb_names_its_libraries_and_the_tarball_holds_the_same(packages, prefix):
    assert "libbpf1" in run("dpkg", "--field", next(packages.glob("*.deb")), "Depends").stdout
    listed = run("tar", "--list", "--file", next(packages.glob("*.tar.gz"))).stdout.split()
    assert {name.partition("/")[2].rstrip("/") for name in listed} >= {str(path.relative_to(prefix))
                                                                       for path in prefix.rglob("*")}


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


@pytest.mark.parametrize("typed, offered", [("wh", "why"), ("why --wa", "--watch"), ("why -o h", "html"),
                                            ("check no", "node/"), ("rem", "remove-batch-resources")])
def test_completion(prefix, typed, offered):
    script = 'source "$0"; COMP_WORDS=(ebb "$@"); COMP_CWORD=$#; _ebb; echo "${COMPREPLY[@]}"'
    completion = prefix / "share/bash-completion/completions/ebb"
    environment = {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    assert run("bash", "-c", script, completion, *typed.split(), env=environment).stdout.split() == [offered]
