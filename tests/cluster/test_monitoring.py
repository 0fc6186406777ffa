"""Watching ebbtrace from outside: Prometheus, the dashboard, the alerts, bpftool and `ebb doctor`."""

import json
import re
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

from harness import (NODE, REPO, Agent, Controller, api, ebb, lab, node, pod, record_of, run, start_pods, wait_for,
                     workload)

MONITORING = REPO / "deploy/monitoring"
PORTS = {"agent": 9464, "controller": 9465}


@pytest.fixture(scope="module")
def stuck(crds):
    """Both programs, a finished teardown, and the pod of one that is stuck."""
    listen = {role: f"--listen=127.0.0.1:{port}" for role, port in PORTS.items()}
    with Agent(listen["agent"]), Controller(listen["controller"], enable=["cleanup"]):
        pods = start_pods(pod("finished", workload("no-handler"), grace=1),
                          pod("wrapper", ["sh", "-c", "/bin/workload clean; true"], grace=600))
        for each in pods:
            api.delete(each)
        record_of(pods[0])
        record_of(pods[1], state="InProgress")
        yield pods[1]


def tool(name):
    """A lab has no route out, so `./run test` has fetched these beforehand."""
    return Path(run(REPO / "tools/fetch", "prometheus").stdout.strip()) / name


def query(expression):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:9090/api/v1/query?query={urllib.parse.quote(expression)}") as r:
            return json.load(r)["data"]["result"]
    except OSError:
        return []


def values_of(name):
    """By its pin, since a name is the whole machine's and another lab may be running."""
    dump = run("bpftool", "map", "dump", "pinned", f"/sys/fs/bpf/ebbtrace/v1/{name}").stdout
    return [entry["value"] for entry in json.loads(dump)]


def test_each_alert_fires_when_it_should():
    run(tool("promtool"), "test", "rules", Path(__file__).with_name("alerts_test.yaml"))


def test_prometheus_has_data_for_every_panel_and_every_alert(stuck, tmp_path):
    targets = [f"127.0.0.1:{port}" for port in PORTS.values()]
    (tmp_path / "config").write_text(json.dumps({
        "global": {"scrape_interval": "200ms"},
        "scrape_configs": [{"job_name": "ebbtrace", "static_configs": [{"targets": targets}]}]}))
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    expressions = {target["expr"].replace("$__rate_interval", "1m")
                   for panel in panels for target in panel.get("targets", [])}
    expressions |= set(re.findall(r"\bebb_\w+", (MONITORING / "alerts.yaml").read_text()))
    with node.process(tool("prometheus"), f"--config.file={tmp_path}/config", f"--storage.tsdb.path={tmp_path}/data",
                      "--web.listen-address=127.0.0.1:9090", stderr=subprocess.DEVNULL):
        for expression in expressions:
            wait_for(lambda: query(expression), expression, timeout=60)
        assert query("sum(ebb_pods_overdue) == 1") and query('ebb_pod_teardown_duration_seconds_bucket{le="10"}')


@pytest.mark.parametrize("port", PORTS.values())
def test_metrics_are_well_formed_and_name_no_pod(stuck, port):
    text = lab.scrape(port)
    run(tool("promtool"), "check", "metrics", input=text)
    assert "wrapper" not in text and stuck["metadata"]["uid"] not in text


def test_bpftool_alone_shows_a_wrapper_that_does_not_forward(stuck):
    entries = values_of("ebb_cgroups")
    [signalled] = [each for each in entries if each["id"]["pod_uid"] == stuck["metadata"]["uid"] and each["stop_ns"]]
    assert (signalled["stop"]["fate"], signalled["stop"]["child"]["comm"]) == ("EBB_IGNORED", "workload")
    assert signalled["forwarded_ns"] == signalled["killed_ns"] == 0
    [stats] = values_of("ebb_stats")
    assert stats["events"] > 0 and stats["lost_ring_full"] == 0


def test_the_doctor_names_a_node_without_an_agent_and_a_missing_permission(stuck):
    assert "running on 1 of 1 node" in ebb("doctor") and f"({NODE})" in ebb("doctor")
    for name, labels in [("windows", {"kubernetes.io/os": "windows"}), ("virtual", {"type": "virtual-kubelet"}),
                         ("fargate", {"eks.amazonaws.com/compute-type": "fargate"})]:
        api.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}})
    assert "running on 1 of 1 node (and not meant to run on 3 more)" in ebb("doctor")
    api.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "bare"}})
    api.delete(api.get("ClusterRoleBinding", "ebb-agent"))
    report = wait_for(lambda: (done := run("ebb", "doctor", check=False)).stdout.count("problem") == 2 and done)
    assert report.returncode == 1
    assert "not on bare" in report.stdout and "ebb-system/ebb-agent may not list nodes" in report.stdout
