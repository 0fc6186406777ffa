"""Asking by workload and by selector, the history of a name, and the gate for CI."""

import json
import re
import subprocess

import pytest

from harness import (REPO, Agent, Controller, api, ebb, kubectl, pod, record_of, run, start_pod, wait_for, workload)
from harness.agents import CALM
from harness.browser import chromium
from harness.pages import blocks
from harness.pods import await_pods
from harness.records import why

SHOP = ["-n", "shop"]


def create(kind, name, command, count, grace=30, **spec):
    template = pod(name, command, grace=grace, metadata={"labels": {"app": name, "example.com/tier": kind}})
    del template["metadata"]["name"], template["metadata"]["namespace"]
    api.create({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "shop"},
                "spec": {"selector": {"matchLabels": {"app": name}}, "replicas": count, **spec,
                         "template": {"metadata": template["metadata"], "spec": template["spec"]}}})


def running(name, count):
    def listed():
        pods = [each for each in api.list("Pod", "shop", labelSelector=f"app={name}")
                if "deletionTimestamp" not in each["metadata"]]
        return len(pods) == count and pods

    return await_pods(*wait_for(listed))


def verify(*words):
    return run("ebb", "verify", *words, *SHOP, check=False)


@pytest.fixture(scope="module")
def shop(crds):
    """`deaf` has been rolled out once, and `db-0` has stopped twice. `web` is running."""
    api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
    wait_for(lambda: api.get("ServiceAccount", "default", "shop"))
    with Agent(*CALM, "--overdue-workload=10s") as agent, Controller():
        create("Deployment", "deaf", workload("no-handler"), 3, grace=2)
        create("Deployment", "web", workload("clean"), 2)
        create("StatefulSet", "db", workload("clean"), 1)
        old = running("deaf", 3)
        kubectl("rollout", "restart", "deploy/deaf", *SHOP)
        stops = []
        for _ in range(2):
            [current] = running("db", 1)
            api.delete(current)
            stops.append(record_of(current))
        for each in old:
            record_of(each)
        yield agent, stops


def test_a_workload_gets_one_answer_with_each_fix_once(shop):
    text = ebb("why", "deployments.apps", "deaf", *SHOP)
    assert text.startswith("deployment/deaf in shop had 3 teardowns in the last 24h: SignalIgnored")
    assert "SignalIgnored in container app: 3 pods" in text and text.count("  fix ") == 1
    assert "No grace period helps" in text
    answer = json.loads(ebb("why", "sts/db", "-o", "json", *SHOP))
    assert (answer["teardowns"], answer["causes"]) == (2, [])
    assert answer["gracePeriod"]["seconds"] >= 3 and "seconds" not in answer["preStopSleep"]


@pytest.mark.parametrize("selector, count", [("app=deaf", 3), ("app in (deaf,db),example.com/tier", 5),
                                             ("example.com/tier!=Deployment", 2), ("!nothing, app==db", 2)])
def test_a_selector_finds_the_pods_that_had_those_labels(shop, selector, count):
    assert json.loads(ebb("why", "-l", selector, "-o", "json", "-A"))["teardowns"] == count


def test_a_rollout_is_drawn_with_a_lane_for_each_pod(shop, tmp_path):
    page = tmp_path / "rollout.html"
    page.write_text(ebb("why", "deploy/deaf", "-o", "html", *SHOP))
    with chromium() as tab:
        tab.open(page, 1200)
        lanes = tab.evaluate("""[...document.querySelectorAll('.lane:not(.axis)')].map(lane =>
                                [lane.lastChild.textContent, lane.querySelector('.Shutdown').offsetLeft])""")
    assert [verdict for verdict, _ in lanes] == ["SignalIgnored"] * 3
    assert lanes[0][1] < lanes[2][1]


def test_the_list_reaches_a_statefulsets_earlier_stop(shop):
    _, (earlier, later) = shop
    rows = [line.split() for line in ebb("list", "pod/db-0", *SHOP).splitlines()[1:]]
    assert [row[-1] for row in rows] == [f"ptd/{each['metadata']['name']}" for each in (later, earlier)]
    assert rows[1][0] == earlier["status"]["startedAt"][:19] + "Z"
    assert why(rows[1][-1])["spec"] == earlier["spec"]
    assert re.search(rf"began +{rows[1][0]}", ebb("why", rows[1][-1]))
    assert len(json.loads(ebb("list", "-A", "-o", "json"))) == 5
    assert "No teardown" in ebb("list", "--since=1ms") and "No teardown" in ebb("list", "-n", "default")


def test_watching_a_running_pod_waits_for_its_own_teardown(shop):
    [current] = running("db", 1)
    with subprocess.Popen(["ebb", "why", "pod/db-0", "--watch", "-o", "json", *SHOP], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watch:
        assert "not being deleted" in watch.stderr.readline()
        api.delete(current)
        printed = watch.communicate(timeout=60)[0]
    assert set(re.findall(r'^    "name": "(.+)"', printed, re.MULTILINE)) == {current["metadata"]["uid"]}
    assert '"state": "Complete"' in printed


@pytest.mark.parametrize("words, hint", [(["deploy/daef", *SHOP], "Did you mean deaf?"), (["sts/db"], "add `-n shop`"),
                                         (["pod/db-1", *SHOP], "Did you mean db-0?"), (["pod/db-0"], "add `-n shop`"),
                                         (["node/node-b"], "Did you mean node-a?")])
def test_a_name_that_is_not_found_gets_a_suggestion(shop, words, hint):
    assert hint in run("ebb", "why", *words, check=False).stderr


def test_all_namespaces_finds_the_one_that_has_the_name(shop):
    assert "pod/db-0 in shop" in ebb("why", "pod/db-0", "-A")
    api.create(pod("db-0", spec={"schedulingGates": [{"name": "example.com/never"}]}))
    assert "exists in default, shop" in run("ebb", "why", "pod/db-0", "-A", check=False).stderr


def test_the_gate_fails_with_the_fix_and_does_not_pass_on_silence(shop):
    failed = verify("deploy/deaf")
    assert failed.returncode == 1 and "had SignalIgnored" in failed.stdout and "Handle the signal" in failed.stdout
    slow = verify("sts/db", "--within=1ms", "-o", "json")
    assert (slow.returncode, json.loads(slow.stdout)["result"]) == (1, "Failed")
    assert [verify(subject).returncode for subject in ("sts/db", "deploy/web", "deploy/nope", "web")] == [0, 2, 2, 2]


def test_records_without_workload_labels_are_found_before_and_after_the_controller_labels_them(shop):
    record = json.loads((REPO / "tests/formats/v1/podteardown.json").read_text())
    record["metadata"] = {"name": record["metadata"]["name"], "labels": record["metadata"]["labels"]}
    record["spec"]["pod"]["namespace"] = "shop"
    record["spec"]["workload"] = {"kind": "Deployment", "name": "deaf"}

    def found():
        return [record["metadata"]["name"] in json.loads(ebb("why", *words, "--since=0s", "-o", "json"))["records"]
                for words in (["deploy/deaf", *SHOP], ["-l", "app=deaf", *SHOP], ["-l", "app=db", *SHOP])]

    # The controller leaves an open record alone, and would expire a finished one of that age.
    stored = api.create({**record, "status": {**record["status"], "state": "InProgress"}})
    assert found() == [True, True, False]
    api.patch(stored, {"status": {"state": "Complete", "startedAt": shop[1][0]["status"]["startedAt"]}})
    wait_for(lambda: "ebbtrace.io/workload" in api.refresh(stored)["metadata"]["labels"])
    assert found() == [True, True, False]


def test_the_gate_does_not_pass_a_teardown_that_no_agent_saw(shop):
    agent, _ = shop
    untraced = start_pod("untraced", namespace="shop")
    agent.stop()
    api.delete(api.list("NodeTracer")[0])
    api.delete(untraced)
    record_of(untraced)
    unknown = verify("pod/untraced")
    assert unknown.returncode == 2 and "no agent reported from node-a" in unknown.stdout
    assert verify("sts/db").returncode == 2


def test_the_manuals_pipeline_passes_a_clean_rollout_at_the_default_thresholds(shop):
    calm, _ = shop
    if calm.running:
        calm.stop()
    running("web", 2)
    [pipeline] = [each for each in blocks(REPO / "docs/rollouts.md", "sh") if "ebb verify" in each]
    with Agent():
        assert re.search(r"had 2 teardowns.*: passed", run("bash", "-ec", pipeline).stdout)
