# lab: none
"""Files past their limits get a one-line refusal, within a cap on memory and processor time."""

import gzip
import json
import os

import pytest

from harness import REPO, run

EBB = f"{os.environ.get('EBB_BIN', REPO / 'build/bin')}/ebb"
CAPPED = ["prlimit", f"--data={256 << 20}", "--cpu=20", EBB]
HEADER = '{"format":"ebbtrace-capture","version":1}\n'
MULTIPLYING = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(64))

YAML = {
    "aliases": (MULTIPLYING, "over 200000 values"),
    "long aliases": (f"a: &a {'x' * 200_000}\nb: [{'*a,' * 10_000}]", "over 16 MiB"),
    "circle": ("a: &a [*a]", "inside its own anchor"),
    "depth": ("[" * 250_000, "nested over 128"),
    "block depth": ("- " * 100_000, "nested over 128"),
    "stray comma": ("[]\n,", "a comma"),
}
KUBECONFIGS = {
    **YAML,
    "size": ("#" * (17 << 20), "over the limit of 16384 KiB"),
    "marks": ("[" * (15 << 20), "over 500000 tokens"),
    "most marks": ("[" * 500_000, "nested over 128"),
    "values": ("[" + "1," * 400_000 + "]", "over 200000 values"),
}
RULES = {**YAML, "size": ("#" * (257 << 10), "over the limit of 256 KiB")}
CAPTURE_LINES = {
    "size": (" " * (64 << 20), "over the limit of 4096 KiB"),
    "depth": ("[" * 100_000 + "]" * 100_000, "nested over 128"),
    "items": ('{"type":"inspection","bootNs":1,"threads":[' + "0," * 2_000_000 + "0]}", "limit of 200000 items"),
}


def complaint(*arguments, status=1):
    done = run(*CAPPED, *arguments, check=False)
    assert (done.returncode, len(done.stderr.splitlines())) == (status, 1), done.stderr[:2000]
    return done.stderr


@pytest.mark.parametrize("case", KUBECONFIGS)
def test_a_kubeconfig(case, tmp_path):
    text, reason = KUBECONFIGS[case]
    (tmp_path / "config").write_text(text)
    assert reason in complaint("stuck", f"--kubeconfig={tmp_path}/config")


@pytest.mark.parametrize("case", RULES)
def test_a_rules_file(case, tmp_path):
    text, reason = RULES[case]
    (tmp_path / "rules").write_text(text)
    assert reason in complaint("stale", "--kubeconfig=/dev/null", f"--cleanup-rules={tmp_path}/rules")


@pytest.mark.parametrize("case", CAPTURE_LINES)
def test_a_capture_line(case, tmp_path):
    line, reason = CAPTURE_LINES[case]
    (tmp_path / "capture").write_bytes(gzip.compress(f"{HEADER}{line}\n".encode(), 1))
    assert reason in complaint("replay", tmp_path / "capture", status=0)


def kubeconfig(path, contexts, **user):
    """Its last context leads to a plugin, which is asked before any connection is made."""
    names = [f"arn:aws:eks:eu-west-1:123456789012:cluster/c{number}" for number in range(contexts)]
    cluster = {"server": "https://127.0.0.1:1", "certificate-authority-data": "UEVN" * 400}
    path.write_text(json.dumps({
        "current-context": names[-1],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}} for name in names],
        "clusters": [{"name": name, "cluster": cluster} for name in names],
        "users": [{"name": name, "user": user} for name in names]}, indent=2))
    return f"--kubeconfig={path}"


def test_a_kubeconfig_of_two_thousand_clusters_is_within_them(tmp_path):
    flag = kubeconfig(tmp_path / "config", 2000, exec={"command": "false", "args": ["eks", "get-token"]})
    assert "false exited with 1" in complaint("stuck", flag)


@pytest.mark.full
def test_a_credential_plugin_that_hangs_is_killed_with_what_it_started(tmp_path):
    flag = kubeconfig(tmp_path / "config", 1, exec={"command": "sh", "args": ["-c", "sleep 600 & wait"]})
    # A sleeper that lived on would hold standard error open, and this would time out.
    done = run(EBB, "stuck", flag, check=False, input="", timeout=120)
    assert "sh did not finish in 30.0s" in done.stderr
