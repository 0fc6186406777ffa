"""Run by test_lab_nodes.py, in a lab with two nodes. MODE and NETWORK say what that lab was asked for."""

import os
import subprocess

import pytest

from harness import NODE, REPO, api, chart, kubectl, pod, record_of, wait_for, workload
from harness.lab import NODE_B, on
from harness.node import process
from harness.pods import await_pods

NODES = [NODE, NODE_B]
HOST = "web.example.com"
SERVER = ["sh", "-c", "hostname >/tmp/index.html; httpd -p 8080 -h /tmp; exec /bin/workload clean"]


def create_workload(kind, name, command, **spec):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod(name, command, spec=spec)["spec"]}
    api.create({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name},
                "spec": {"selector": {"matchLabels": labels}, "template": template}})


def pod_on(node, app):
    found = wait_for(lambda: api.list("Pod", labelSelector=f"app={app}", fieldSelector=f"spec.nodeName={node}"))
    return await_pods(*found)[0]


@pytest.fixture(scope="module")
def clients(installable):
    """One on each node. The server starts on node-b. The chart stays, for the lab to remove."""
    node_b = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE_B]}]}
    preference = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": node_b}]}
    create_workload("Deployment", "web", SERVER, affinity={"nodeAffinity": preference})
    create_workload("DaemonSet", "client", workload("clean"))
    kubectl("expose", "deployment/web", "--port=80", "--target-port=8080")
    kubectl("create", "ingress", "web", f"--rule={HOST}/*=web:80")
    chart.deploy()
    return {node: pod_on(node, "client") for node in NODES}


def assert_all_reach(server, clients):
    page = server["metadata"]["name"] + "\n"
    address = api.get("Service", "web")["spec"]["clusterIP"]
    script = f"wget -qO- http://web; wget -qO- --header 'Host: {HOST}' http://traefik.ingress"
    for node, client in clients.items():
        wait_for(lambda: on(node, "curl", "--silent", "--max-time", 2, address).stdout == page, interval=0.2)
        # The server is also its own client, whose packets come back on the port that they left by.
        for name in {each["metadata"]["name"] for each in (client, server) if each["spec"]["nodeName"] == node}:
            wait_for(lambda: kubectl("exec", name, "--", "timeout", 5, "sh", "-c", script) == page * 2, interval=0.2)


def test_a_command_runs_on_the_node_that_is_named(tmp_path):
    done = on(NODE_B, "sh", "-c", 'hostname; pwd; cat; echo "$WORD" >&2; exit 7', input="in\n", cwd=tmp_path,
              env={**os.environ, "WORD": "two words"}, check=False)
    assert (done.stdout, done.stderr, done.returncode) == (f"node-b\n{tmp_path}\nin\n", "two words\n", 7)
    assert on(NODE_B, REPO / "tests/lab/on", NODE, "hostname").stdout == "node-a\n"
    assert "no node named node-c" in on("node-c", "true", check=False).stderr


def test_a_command_on_the_other_node_ends_with_its_caller():
    def runs():
        return on(NODE_B, "pgrep", "--exact", "--full", "sleep 1234", check=False).returncode == 0

    with process(REPO / "tests/lab/on", NODE_B, "sleep", 1234, stdin=subprocess.DEVNULL):
        wait_for(runs)
    wait_for(lambda: not runs())


@pytest.mark.parametrize("node", NODES)
def test_a_node_has_its_own_daemons_pods_and_agent(clients, node):
    name = clients[node]["metadata"]["name"]
    assert kubectl("logs", name) == "ready\n"
    assert on(node, "pgrep", "--count", "--exact", "kubelet|containerd|kube-proxy|ebb-agent").stdout == "4\n"
    assert on(node, "curl", "--silent", "127.0.0.1:10249/proxyMode").stdout == os.environ["MODE"]
    route = on(node, "ip", "route", "get", clients[node]["status"]["podIP"]).stdout
    assert {"bridged": " dev cni0 ", "routed": " dev veth"}[os.environ["NETWORK"]] in route

    for look in ("ls /var/lib/kubelet/pods", "find /sys/fs/cgroup -type d -name 'pod*'",
                 "bpftool map dump pinned /sys/fs/bpf/*/v*/ebb_cgroups"):
        seen = on(node, "sh", "-c", look).stdout.replace("-", "")
        assert [each for each in NODES if clients[each]["metadata"]["uid"].replace("-", "") in seen] == [node], look


def test_a_drain_moves_a_server_and_its_clients_follow(clients):
    first = pod_on(NODE_B, "web")
    assert_all_reach(first, clients)
    kubectl("drain", NODE_B, "--ignore-daemonsets")
    second = pod_on(NODE, "web")
    assert_all_reach(second, clients)

    api.delete(second)
    for node, server in ((NODE_B, first), (NODE, second)):
        record = record_of(server)
        assert record["spec"]["node"]["name"] == node
        assert record["status"]["containers"][0]["signal"]
