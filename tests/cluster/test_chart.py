# lab: --no-kubelet
"""What the chart renders and permits. test_install.py runs what it installs."""

import json

import pytest
import yaml

from harness import REPO, api, chart, install_crds, kubectl, leftovers, pod, run, wait_for
from harness.colocation import bare_node, companion, configure
from harness.quotas import Tenant

EVERYTHING_ON = {
    "agent": {"enable": ["report"]},
    "controller": {
        "enable": ["slo", "resources", "quota", "requeue", "cleanup"],
        "cleanup": {"rules": "rules: []\n", "quarantine": "10m", "dryRun": True},
    },
}
RECORDS_ONLY = {"viewer": {"recordsOnly": True}}
WRITES = {"create", "update", "patch", "delete", "deletecollection", "*"}


def rendered(kind, values=None):
    return [obj for obj in chart.render(values) if obj["kind"] == kind]


def permissions(account, values=None):
    roles = [obj for obj in chart.render(values) if "rules" in obj and obj["metadata"]["name"] == account]
    return {(verb, resource) for role in roles for rule in role["rules"]
            for verb in rule["verbs"] for resource in rule["resources"]}


def written_by(account, values=None):
    return {resource for verb, resource in permissions(account, values) if verb in WRITES}


def test_the_plain_manifests_are_current():
    assert (REPO / "deploy/manifests/ebbtrace.yaml").read_text() == run(REPO / "tools/manifests").stdout, \
        "run: tools/manifests >deploy/manifests/ebbtrace.yaml"


@pytest.mark.parametrize("values", [{}, EVERYTHING_ON, {"agent": {"privileged": False, "listen": ":9000"}}])
def test_the_api_server_accepts_what_is_rendered(values):
    for name in (chart.NAMESPACE, "koordinator-system"):
        api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    objects = chart.render(values)
    accepted = kubectl("apply", "--dry-run=server", "--validate=strict", "--filename=-",
                       input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    assert len(accepted.splitlines()) == len(objects)


def agent_container(values):
    [daemon_set] = rendered("DaemonSet", values)
    return daemon_set["spec"]["template"]["spec"]["containers"][0]


@pytest.mark.parametrize("listen, host", [("127.0.0.1:90", "127.0.0.1"), ("[::1]:90", "::1"), (":90", None)])
def test_the_agent_is_probed_where_it_listens(listen, host):
    agent = agent_container({"agent": {"listen": listen}})
    assert (agent["livenessProbe"]["httpGet"].get("host"), agent["ports"][0]["containerPort"]) == (host, 90)


def test_an_exit_is_written_early_only_for_a_quota_that_waits_for_it():
    assert "--overdue-exit=0s" in agent_container({})["args"]
    assert "--overdue-exit=0s" not in agent_container(EVERYTHING_ON)["args"]


@pytest.mark.parametrize("values, culprit", [
    ({"agnet": {}}, "agnet"),
    ({"agent": {"enable": ["slo"]}}, "enable"),
    ({"agent": {"listen": "9464"}}, "listen"),
    ({"controller": {"quotaRelease": "soon"}}, "quotaRelease"),
])
def test_a_mistaken_value_is_refused(values, culprit):
    with pytest.raises(AssertionError, match=f"(?s)schema.*{culprit}"):
        chart.render(values)


def test_by_default_nothing_of_anyone_else_is_written():
    assert written_by("ebb-agent") == {"podteardowns", "containerrestarts", "nodetracers"}
    assert written_by("ebb-controller") == {"podteardowns", "nodeteardowns", "nodetracers", "workloadhistories",
                                            "containerrestarts", "events", "leases"}
    assert written_by("ebb-viewer") == written_by("ebb-history-viewer") == set()


def test_no_feature_reads_secrets_or_deletes_pods():
    agent, controller = (permissions(account, EVERYTHING_ON) for account in ("ebb-agent", "ebb-controller"))
    assert not {resource for _, resource in agent | controller} & {"secrets", "*"}
    assert not {verb for verb, _ in agent} & {"delete", "deletecollection", "*"}
    assert not controller & {("delete", "pods"), ("deletecollection", "pods"), ("create", "pods/eviction")}


def test_the_viewer_role_is_bound_to_nobody():
    bound = {obj["roleRef"]["name"] for obj in chart.render(EVERYTHING_ON) if "roleRef" in obj}
    assert bound == {"ebb-agent", "ebb-controller"}


@pytest.fixture(scope="module")
def questions():
    """Every read-only command, about a cluster that has something for each to look at."""
    install_crds()
    leftovers.define(*set(leftovers.DEFINITIONS) - {"NodeMetric", "NodeSLO"})
    configure({})
    api.create(bare_node("drained"))
    api.create(companion("NodeMetric", "drained"))
    leftovers.csi_node("gone")
    affinity = {"key": leftovers.HOSTNAME, "operator": "In", "values": ["gone"]}
    leftovers.make("PersistentVolume", "stranded", spec={
        "capacity": {"storage": "1"}, "accessModes": ["ReadWriteOnce"], "local": {"path": "/disk"},
        "claimRef": {"namespace": "default", "name": "data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [affinity]}]}}})
    api.create(pod("leaving", spec={"nodeName": "drained"}, metadata={"finalizers": ["example.com/hold"]}))
    kubectl("cordon", "drained")
    kubectl("delete", "pod/leaving", "--wait=false")
    with Tenant() as tenant:
        tenant.quota("0", "0")
        tenant.pod("waiting", "1")
        yield ["why pod/leaving", "why node/drained", "check node/drained", "stuck", "top", "stale", "clean", "doctor",
               "check -A", "report", "remove-batch-resources", "explain node/drained",
               f"explain pod/waiting -n {tenant.name}"]


def refused_to_a_viewer(questions, values, folder):
    (role,) = (obj for obj in rendered("ClusterRole", values) if obj["metadata"]["name"] == "ebb-viewer")
    api.apply(role)
    api.apply({"apiVersion": role["apiVersion"], "kind": "ClusterRoleBinding", "metadata": {"name": "ebb-viewers"},
               "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "ebb-viewer"},
               "subjects": [{"kind": "User", "name": "sre"}]})
    config = json.loads(kubectl("config", "view", "--raw", "--flatten", "--output=json"))
    config["users"][0]["user"]["as"] = "sre"
    (folder / "kubeconfig").write_text(json.dumps(config))
    refused = set()
    for question in questions:
        done = run("ebb", *question.split(), "--kubeconfig", folder / "kubeconfig", check=False)
        # Only an administrator may ask what others may do, so `ebb doctor` leaves that unchecked.
        said = [line for line in (done.stdout + done.stderr).splitlines() if "subjectaccessreviews" not in line]
        assert said and (done.returncode == 0 or "forbidden" in done.stderr or done.stdout), done.stderr
        if any("forbidden" in line or "you may not" in line for line in said):
            refused.add(question)
    return refused


def test_the_viewer_role_suffices_for_every_read_only_command(questions, tmp_path):
    wait_for(lambda: refused_to_a_viewer(questions, {}, tmp_path) == set())
    wait_for(lambda: set(questions) - refused_to_a_viewer(questions, RECORDS_ONLY, tmp_path) == {"top", "report"})


def test_a_controller_that_runs_elsewhere_keeps_its_account():
    values = {"controller": {"enabled": False}}
    assert rendered("Deployment", values) == []
    assert permissions("ebb-controller", values) == permissions("ebb-controller")


def test_cleanup_settings_reach_the_controller():
    (deployment,) = rendered("Deployment", EVERYTHING_ON)
    (rules,) = rendered("ConfigMap", EVERYTHING_ON)
    assert rules["data"] == {"rules.yaml": "rules: []\n"}
    assert {"--cleanup-rules=/etc/ebbtrace/rules.yaml", "--cleanup-quarantine=10m", "--cleanup-dry-run"} <= set(
        deployment["spec"]["template"]["spec"]["containers"][0]["args"])


def test_the_prometheus_operators_objects_are_off_by_default_and_hold_the_shipped_files():
    values = {"agent": {"listen": ":9464"},
              "monitoring": {"podMonitor": True, "prometheusRule": True, "dashboard": True, "labels": {"release": "a"}}}
    defaults = chart.render({"agent": values["agent"]})
    added = {obj["kind"]: obj for obj in chart.render(values) if obj not in defaults}
    assert added.keys() == {"PodMonitor", "PrometheusRule", "ConfigMap"}
    assert all(obj["metadata"]["labels"]["release"] == "a" for obj in added.values())
    assert added["PrometheusRule"]["spec"] == yaml.safe_load((REPO / "deploy/monitoring/alerts.yaml").read_text())
    assert added["ConfigMap"]["data"] == {"ebbtrace.json": (REPO / "deploy/monitoring/dashboard.json").read_text()}
    monitor = added["PodMonitor"]["spec"]
    for template in (obj["spec"]["template"] for kind in ("DaemonSet", "Deployment") for obj in rendered(kind, values)):
        assert monitor["selector"]["matchLabels"].items() <= template["metadata"]["labels"].items()
        assert template["spec"]["containers"][0]["ports"][0]["name"] == monitor["podMetricsEndpoints"][0]["port"]
    with pytest.raises(AssertionError, match="also set agent.listen"):
        chart.render({"monitoring": {"podMonitor": True}})


def test_the_otlp_endpoint_reaches_the_controller():
    headers = {"name": "OTEL_EXPORTER_OTLP_HEADERS", "valueFrom": {"secretKeyRef": {"name": "otlp", "key": "headers"}}}
    [deployment] = rendered("Deployment", {"controller": {"otlpEndpoint": "http://c:4318", "env": [headers]}})
    assert deployment["spec"]["template"]["spec"]["containers"][0]["env"] == [
        {"name": "OTEL_EXPORTER_OTLP_ENDPOINT", "value": "http://c:4318"}, headers]
