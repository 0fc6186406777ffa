# lab: none
"""A lab with two nodes, kube-proxy, DNS and an ingress passes the tests of nodes/, and leaves nothing behind."""

import os

import pytest

from harness import REPO, run, wait_for
from harness.footprint import LABS, Footprint

LAB = REPO / "tests/lab/lab"


def machine_settings():
    names = r"ip_forward|route_localnet|bridge-nf-call|nf_conntrack_(max|buckets|tcp_)|panic|overcommit_memory"
    return run("sysctl", "--all", "--pattern", names).stdout, run("ip", "route", "show", "table", "all").stdout


@pytest.mark.parametrize("mode, network", [("iptables", "bridged"),
                                           pytest.param("iptables", "routed", marks=pytest.mark.full),
                                           pytest.param("nftables", "bridged", marks=pytest.mark.full),
                                           pytest.param("nftables", "routed", marks=pytest.mark.full)])
def test_two_nodes_work_as_a_cluster_and_leave_nothing(mode, network):
    name = ["--name", f"nodes-{os.getpid()}"]
    before = machine_settings()
    try:
        run(LAB, "up", *name, "--nodes", 2, "--kube-proxy", mode, "--network", network, "--dns", "--ingress",
            timeout=600)
        run(LAB, "exec", *name, "env", f"MODE={mode}", f"NETWORK={network}", "/usr/bin/python3", "-m", "pytest",
            "tests/cluster/nodes/test_two_nodes.py", cwd=REPO, timeout=600)
        footprint = Footprint(LABS / name[1])
        assert footprint.bpf_objects and any(cgroup.suffix == ".node-b" for cgroup in footprint.cgroups)
    finally:
        run(LAB, "down", *name)
    wait_for(lambda: footprint.remains() == [])
    assert machine_settings() == before


@pytest.mark.parametrize("options, complaint", [("--nodes 3", "1 or 2"), ("--network flat", "bridged or routed"),
                                                ("--kube-proxy ipvs", "iptables or nftables"),
                                                ("--no-kubelet --dns", "need a kubelet"),
                                                ("--no-cluster --nodes 2", "need a kubelet")])
def test_a_lab_that_cannot_be_is_refused(options, complaint):
    done = run(LAB, "run", *options.split(), "--", "true", check=False)
    assert done.returncode == 1 and complaint in done.stderr
