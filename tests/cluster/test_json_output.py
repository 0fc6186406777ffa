# lab: --no-kubelet
"""Every field that a release printed with `-o json` is still printed. tests/contract checks the other public names.

EBB_WRITE_FIELDS names a file to which the test writes today's fields, for a new file in tests/contract/output.
"""

import json
import os
import sys

import pytest

from harness import REPO, Controller, api, pod, run, wait_for
from harness.colocation import bare_node, companion, seconds_ago
from harness.pods import pretend_running
from harness.quotas import Tenant, gated

sys.path.append(str(REPO / "tests/contract"))
import surface  # noqa: E402

NODE = "node-b"
CAPTURE = REPO / "tests/unit/userspace/diagnosis/captures/workloads.jsonl.gz"


def stored(name):
    record = json.loads((REPO / f"tests/formats/0.1.0-f2a1fea/{name}.json").read_text())
    record["metadata"].pop("resourceVersion", None)
    return record


def add_usage_report():
    usage = {"resources": {"cpu": "1", "memory": "1G"}}
    metric = api.create(companion("NodeMetric", NODE))
    api.patch(metric, {"status": {"updateTime": seconds_ago(0), "nodeMetric": {"systemUsage": usage}}}, "status")


def add_waiting_pod(tenant):
    tenant.quota("1", "1")
    holder = tenant.pod("holder", "1", schedulingGates=[], nodeName=NODE)
    pretend_running(holder)
    api.delete(holder)
    with Controller(enable=["quota"]):
        waiting = tenant.pod("waiting", "1")
        wait_for(lambda: "ebbtrace.io/quota-release" in api.get("ElasticQuota", tenant.name, tenant.name)["metadata"]
                 .get("annotations", {}))
    assert gated(waiting)


@pytest.fixture(scope="module")
def printed(crds, tmp_path_factory):
    """The paths in the output of each command, on a cluster that gives each of them something to say."""
    api.create(bare_node(NODE))
    with_batch = api.create(bare_node("node-c"))
    api.patch(with_batch, {"status": {"capacity": {"kubernetes.io/batch-cpu": "1000"}}}, "status")
    going = api.create({"apiVersion": "v1", "kind": "Namespace",
                        "metadata": {"name": "going", "finalizers": ["example.com/backup"]}})
    api.delete(going)
    add_usage_report()
    sleeps = {"preStop": {"sleep": {"seconds": 5}}}
    pretend_running(api.create(pod("web", spec={"nodeName": NODE}, lifecycle=sleeps)))
    api.create(companion("NodeSLO", "deleted-node"))
    with Tenant() as tenant:
        add_waiting_pod(tenant)
        pod_record, node_record = (api.create(stored(name)) for name in ("podteardown", "nodeteardown"))
        still_open = stored("podteardown")
        still_open["metadata"]["name"] = still_open["spec"]["pod"]["uid"] = "still-open"
        still_open["metadata"]["labels"] = {"ebbtrace.io/state": "InProgress"}
        still_open["status"]["state"] = "InProgress"
        api.create(still_open)
        subject = pod_record["spec"]["pod"]
        commands = {
            "why pod": ["why", f"pod/{subject['name']}", "-n", subject["namespace"]],
            "why node": ["why", f"node/{node_record['spec']['node']['name']}"],
            "why workload": ["why", "sts/web", "-n", subject["namespace"], "--since=10000d"],
            "why namespace": ["why", f"ns/{going['metadata']['name']}"],
            "list": ["list", "-A", "--since=10000d"],
            "verify": ["verify", "sts/web", "-n", subject["namespace"], "--since=10000d", "--wait=0s"],
            "stuck": ["stuck"],
            "top": ["top", "--since=10000d"],
            "check": ["check", f"node/{NODE}"],
            "check nodes": ["check", "nodes", NODE, "node-c"],
            "remove-batch-resources": ["remove-batch-resources"],
            "doctor": ["doctor"],
            "replay": ["replay", CAPTURE],
            "replay harms": ["replay", REPO / "tests/formats/0.1.0-f2a1fea/harms.jsonl.gz"],
            "explain node": ["explain", f"node/{NODE}"],
            "explain pod": ["explain", "pod/waiting", "-n", tenant.name],
            "stale": ["stale"],
            "clean": ["clean"],
            "clean --apply": ["clean", "--apply", "--backup-dir", tmp_path_factory.mktemp("backup")],
        }
        return {(f"ebb {name}", path) for name, words in commands.items()
                for path in surface.json_paths(json.loads(run("ebb", *words, "-o", "json", check=False).stdout))}


@pytest.mark.parametrize("release", sorted((REPO / "tests/contract/output").glob("*.txt")), ids=lambda path: path.stem)
def test_every_released_field_is_still_printed(printed, release):
    if path := os.environ.get("EBB_WRITE_FIELDS"):
        with open(path, "w") as file:
            print(surface.formatted(printed), file=file)
    missing = surface.parse(release.read_text()) - printed
    assert not missing, f"these JSON fields have disappeared:\n{surface.formatted(missing)}"
