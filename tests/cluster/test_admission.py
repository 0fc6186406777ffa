# lab: --no-kubelet
"""The chart's admission policy keeps each agent to its own node."""

import uuid

import pytest

from harness import ApiError, api, chart, pod, wait_for
from harness.api import Api


def pod_teardown(node):
    uid = str(uuid.uuid4())
    return {
        "apiVersion": "ebbtrace.io/v1alpha1",
        "kind": "PodTeardown",
        "metadata": {"name": uid},
        "spec": {"pod": {"namespace": "shop", "name": "web-0", "uid": uid}, "node": {"name": node, "uid": uid}},
        "status": {"state": "Complete", "evidence": "Kernel", "startedAt": "2026-01-05T10:18:32.000412Z",
                   "durationMs": 0},
    }


def container_restart(node):
    record = pod_teardown(node)
    return record | {"kind": "ContainerRestart", "metadata": {"name": record["metadata"]["name"] + "-app"},
                     "spec": record["spec"] | {"container": "app"}}


def node_tracer(node):
    return {"apiVersion": "ebbtrace.io/v1alpha1", "kind": "NodeTracer", "metadata": {"name": node},
            "spec": {"node": {"name": node}}}


def node_metric(node):
    return {"apiVersion": "slo.koordinator.sh/v1alpha1", "kind": "NodeMetric", "metadata": {"name": node}}


def refusal_of(write, *arguments):
    try:
        write(*arguments)
    except ApiError as error:
        return str(error)
    return ""


@pytest.fixture(scope="module")
def agent_of_mine(crds):
    """A client with the token that an agent's pod on the node `mine` would have."""
    values = {"agent": {"enable": ["report"]}}
    chart.grant("ebb-agent", values)
    for obj in chart.render(values):
        if obj["kind"].startswith("ValidatingAdmissionPolicy"):
            api.apply(obj)
    api.create({"kind": "Node", "metadata": {"name": "mine"}})
    its_pod = api.create(pod("agent", namespace=chart.NAMESPACE,
                             spec={"nodeName": "mine", "serviceAccountName": "ebb-agent"}))
    client = Api(api.token_for("ebb-agent", chart.NAMESPACE, bound_to=its_pod))
    wait_for(lambda: "its own node" in refusal_of(client.create, pod_teardown("theirs")), "the policy to apply")
    return client


@pytest.mark.parametrize("record", [pod_teardown, container_restart, node_tracer])
def test_an_agent_writes_its_own_nodes_records_only(agent_of_mine, record):
    mine = agent_of_mine.create(record("mine"))
    mine["metadata"]["labels"] = {"edited": "yes"}
    assert agent_of_mine.update(mine)["metadata"]["labels"] == {"edited": "yes"}

    assert "its own node" in refusal_of(agent_of_mine.create, record("theirs"))
    assert "its own node" in refusal_of(agent_of_mine.update, api.create(record("theirs")))


def test_an_agent_cannot_take_over_another_nodes_record(agent_of_mine):
    record = api.create(pod_teardown("theirs"))
    record["spec"]["node"]["name"] = "mine"
    assert "its own node" in refusal_of(agent_of_mine.update, record)


@pytest.mark.parametrize("kind", [pod_teardown, container_restart])
def test_a_record_has_its_pods_uid_as_its_name(agent_of_mine, kind):
    record = kind("mine")
    record["metadata"]["name"] = "another"
    assert "the UID of its pod" in refusal_of(agent_of_mine.create, record)


def test_an_agent_cannot_mark_the_records_of_others_as_exported(agent_of_mine):
    record = pod_teardown("mine")
    record["metadata"]["labels"] = {"ebbtrace.io/exported-through": "1"}
    assert "only the controller" in refusal_of(agent_of_mine.create, record)


def test_an_agent_reports_its_own_nodes_usage_only(agent_of_mine):
    mine, theirs = api.create(node_metric("mine")), api.create(node_metric("theirs"))
    report = {"status": {"updateTime": "2026-01-05T10:18:32Z"}}
    assert agent_of_mine.patch(mine, report, "status")["status"] == report["status"]
    assert "its own node" in refusal_of(agent_of_mine.patch, theirs, report, "status")


def test_a_token_that_names_no_node_writes_nothing(agent_of_mine):
    unbound = Api(api.token_for("ebb-agent", chart.NAMESPACE))
    assert "names no node" in refusal_of(unbound.create, pod_teardown("mine"))
