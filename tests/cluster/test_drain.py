"""A node's teardown, forecast and then followed, with the real kubelet."""

import json
import re
import subprocess
import time

import pytest

from harness import (NODE, Agent, Controller, api, causes, chart, component, ebb, kubectl, node, phases, pod,
                     record_of, run, start_pod, start_pods, wait_for, workload)
from harness.records import why

PATIENT = "--overdue-platform=30s"
MIXED = {
    **{f"clean-{n}": (workload("clean"), {}) for n in range(8)},
    **{f"sigwait-{n}": (workload("init", *workload("clean")), {}) for n in range(3)},
    **{f"deaf-{n}": (workload("no-handler"), {}) for n in range(3)},
    "deaf-ignoring": (workload("ignore"), {}),
    "deaf-wrapper": (["sh", "-c", "/bin/workload clean; true"], {"grace": 18}),
    "signalfd": (workload("signalfd"), {}),
    "slow": (workload("slow", 1500), {}),
    "hooked": (workload("clean"), {"lifecycle": {"preStop": {"sleep": {"seconds": 2}}}}),
    "shared": (workload("no-handler"), {"spec": {"shareProcessNamespace": True}}),
}


def deploy(**values):
    chart.deploy(PATIENT, controller={"replicas": 0}, **values)


@pytest.fixture(scope="module")
def installed(installable):
    deploy()
    chart.run_controller_as_daemon()
    yield
    chart.uninstall()


def episode(outcome=None, cause=None):
    def current():
        record = why(f"node/{NODE}")
        assert record["status"].get("outcome") == outcome and cause in [None, *causes(record)], str(record["status"])
        return record

    return wait_for(current, timeout=150, interval=0.2)


def check(*flags):
    done = run("ebb", "check", f"node/{NODE}", "-o", "json", *flags, check=False)
    return done.returncode, json.loads(done.stdout)


def test_a_drain_goes_as_forecast_and_its_critical_path_is_named(installed):
    pods = start_pods(*(pod(name, command, **{"grace": 4, **more}) for name, (command, more) in MIXED.items()))
    uids = {each["metadata"]["uid"] for each in pods}
    wait_for(lambda: uids <= set(api.get("NodeTracer", NODE)["status"]["sampledPods"]))
    status, forecast = check("--deadline=120s")
    assert (status, check("--deadline=10s")[0]) == (0, 1)
    doomed = {each["name"] for each in forecast["pods"] if each["prospect"] != "Stops"}
    assert doomed == {name for name in MIXED if name.startswith("deaf")}

    with node.process("ebb", "why", f"node/{NODE}", "--watch", stdout=subprocess.PIPE, text=True) as watch:
        began = time.monotonic()
        kubectl("drain", NODE, "--force", "--ignore-daemonsets")
        took_ms = (time.monotonic() - began) * 1000
        record = episode("Emptied", "SignalNotForwarded")
        followed = watch.communicate(timeout=30)[0]
    assert "has been in teardown for" in followed and "was emptied in" in followed
    assert forecast["lowerMs"] <= record["status"]["durationMs"] <= min(forecast["upperMs"], took_ms + 1000)
    assert record["status"]["causes"][0]["pods"] == ["default/deaf-wrapper"]
    # An init would help the three that have no handler, and not the one that ignores its signal.
    assert sorted(re.findall(r"SignalIgnored: (\d) pod", ebb("why", f"node/{NODE}"))) == ["1", "3"]
    assert ebb("why", f"node/{NODE}", "-o", "html").count('<div class="lane ') == len(pods) + 2

    def reasons(name):
        return [event["reason"] for event in api.list("Event", "default") if event["metadata"]["name"].startswith(
            "ebbtrace.") and (event.get("regarding") or event["involvedObject"])["name"] == name]

    wait_for(lambda: reasons("deaf-0") == ["SignalIgnored"] and "SignalNotForwarded" in reasons(NODE))
    kubectl("uncordon", NODE)
    episode("Returned")


def test_a_budget_that_allows_nothing_is_named_with_its_unready_pod(installed):
    labels = {"labels": {"app": "guarded"}}
    guarded, other = start_pods(pod("guarded", metadata=labels), pod("other"))
    api.create(pod("unready", metadata=labels, spec={"nodeSelector": {"no": "where"}}))
    kubectl("create", "pdb", "guard", "--selector=app=guarded", "--min-available=1")
    wait_for(lambda: api.get("PodDisruptionBudget", "guard")["status"].get("currentHealthy") == 1)
    status, forecast = check()
    assert (status, forecast["pods"][0]["code"], forecast.get("upperMs")) == (1, "EvictionBlocked", None)

    drain = run("kubectl", "drain", NODE, "--force", "--ignore-daemonsets", "--timeout=2s", check=False)
    assert "disruption budget" in drain.stderr
    record = episode(cause="EvictionBlocked")
    [cause] = record["status"]["causes"]
    assert (record["spec"]["episode"], cause["basis"], cause["pods"]) == (2, "Inferred", ["default/guarded"])
    assert "default/guard" in cause["detail"] and "unready" in cause["detail"]
    assert "not yet evicted" in ebb("why", f"node/{NODE}")

    kubectl("delete", "pdb/guard", "pod/unready")
    api.evict(guarded)
    episode("Emptied", "EvictionBlocked")
    kubectl("uncordon", NODE)
    episode("Returned")


def test_two_budgets_on_one_pod_block_it_whatever_they_allow(installed):
    twice, _ = start_pods(pod("twice", metadata={"labels": {"app": "twice"}}), pod("once"))
    for name in ("first", "second"):
        kubectl("create", "pdb", name, "--selector=app=twice", "--min-available=0")
        wait_for(lambda: api.get("PodDisruptionBudget", name)["status"].get("disruptionsAllowed") == 1)
    status, forecast = check()
    assert status == 1 and "default/first and default/second" in forecast["pods"][0]["reason"]
    drain = run("kubectl", "drain", NODE, "--force", "--ignore-daemonsets", "--timeout=30s", check=False)
    assert "more than one PodDisruptionBudget" in drain.stderr
    assert episode(cause="EvictionBlocked")["status"]["causes"][0]["pods"] == ["default/twice"]
    kubectl("delete", "pdb", "--all")
    api.evict(twice)
    episode("Emptied")
    kubectl("uncordon", NODE)
    episode("Returned")


@pytest.mark.full
def test_a_node_whose_kubelet_and_agent_are_silent_is_unreachable(installed):
    stranded = start_pod("stranded")
    deploy(agent={"nodeSelector": {"no": "where"}})
    wait_for(lambda: chart.pods_of("agent") == [])
    api.delete(api.get("NodeTracer", NODE))
    with component("kubelet").paused():
        api.delete(stranded)
        wait_for(lambda: causes(record_of(stranded, state=None)) == ["NodeUnreachable"], timeout=120)
    deploy()
    record_of(stranded)
    wait_for(lambda: not api.get("Node", NODE)["spec"].get("taints"), timeout=60)


@pytest.fixture
def beside_the_cluster(crds):
    """Pods of ours would be removed with the others under a deleted Node."""
    chart.uninstall()
    with Agent(PATIENT), Controller():
        yield


def test_pods_under_a_deleted_node_are_followed_to_their_end(beside_the_cluster):
    orphan = start_pod("orphan", workload("never-exit"))
    first = api.get("Node", NODE)
    api.delete(first)
    assert causes(record_of(orphan, state="InProgress")) == ["NodeDeletedUndrained"]
    doomed = api.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE}})
    wait_for(lambda: not api.get("PodTeardown", orphan["metadata"]["uid"]), "the record to be withdrawn")

    api.delete(doomed)
    wait_for(lambda: episode(cause="NodeDeletedUndrained")["spec"]["node"]["uid"] == doomed["metadata"]["uid"])
    assert episode(cause="NodeDeletedUndrained")["status"]["causes"][0]["pods"] == ["default/orphan"]

    record = record_of(orphan, timeout=150)
    assert causes(record)[0] == "NodeDeletedUndrained" and "KubeletLate" not in causes(record)
    assert (record["status"]["evidence"], record["status"]["processesAlive"]) == ("Kernel", False)
    assert record["spec"]["node"]["uid"] == doomed["metadata"]["uid"]
    assert list(phases(episode("Deleted"))) == ["Orphans"]
