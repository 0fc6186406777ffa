"""Asking by workload and by selector, and the history of a name."""

import json
import re
import subprocess
import time

import pytest

from harness import REPO, Agent, Controller, api, ebb, kubectl, pod, record_of, run, wait_for, workload
from harness.agents import CALM
from harness.browser import chromium
from harness.records import why
from harness.workloads import SHOP, create, open_shop, running


@pytest.fixture(scope="module")
def shop(crds):
    """`deaf` has been rolled out once, and `db-0` has stopped twice."""
    open_shop()
    with Agent(*CALM, "--overdue-workload=10s") as agent, Controller():
        create("Deployment", pod("deaf", workload("no-handler"), grace=2), 3)
        create("StatefulSet", pod("db"), 1)
        old = running("deaf", 3)
        kubectl("rollout", "restart", "deploy/deaf", *SHOP)
        stops = []
        for _ in range(2):
            [current] = running("db", 1)
            api.delete(current)
            stops.append(record_of(current))
        for each in old:
            record_of(each)
        wait_for(lambda: "1 of 2 workloads had no problem" in ebb("top") and len(api.list("WorkloadHistory")) == 2)
        yield agent, stops


def test_a_workload_gets_one_answer_with_each_fix_once(shop):
    text = ebb("why", "deployments.apps", "deaf", *SHOP)
    assert text.startswith("deployment/deaf in shop had 3 teardowns in the last 24h: SignalIgnored")
    assert "SignalIgnored in container app: 3 pods" in text and text.count("  fix ") == 1
    assert "No grace period helps" in text
    answer = json.loads(ebb("why", "sts/db", "-o", "json", *SHOP))
    assert (answer["teardowns"], answer["causes"]) == (2, [])
    assert "idle" in answer["gracePeriod"]["detail"] and "seconds" not in answer["gracePeriod"] | answer["preStopSleep"]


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


def test_the_runs_of_a_cron_job_are_one_workload(shop):
    """The runs are made here, with the names that the CronJob would give them a minute apart."""
    minute = int(time.time()) // 60
    template = pod("run", workload("no-handler"), grace=1, spec={"restartPolicy": "Never"})
    job = {"template": {"metadata": {"labels": {"app": "backup"}}, "spec": template["spec"]}}
    api.create({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "backup", "namespace": "shop"},
                "spec": {"schedule": "* * * * *", "suspend": True, "jobTemplate": {"spec": job}}})
    names = [f"backup-{minute - age}" for age in (1, 0)]
    for name in names:
        kubectl("create", "job", name, "--from=cronjob/backup", *SHOP)
    pods = running("backup", 2)
    kubectl("delete", "jobs", *names, *SHOP)
    for each in pods:
        record_of(each)
    assert "cronjob/backup in shop had 2 teardowns" in ebb("why", "cronjob/backup", *SHOP)
    assert "had 1 teardown" in ebb("why", f"job/{names[0]}", *SHOP)
    wait_for(lambda: re.findall(r"(\S*backup\S*) +(\d)", ebb("top")) == [("cronjob/backup", "2")])
    wait_for(lambda: "In 2 of 2 stopped pods" in kubectl("describe", "cronjob/backup", *SHOP))


def test_a_history_goes_with_its_namespace_and_a_namesake_does_not_inherit_it(shop):
    space = api.get("Namespace", "shop")
    api.delete(space)
    wait_for(lambda: not api.refresh(space), timeout=90)
    latest = max(each["metadata"]["creationTimestamp"] for each in api.list("PodTeardown"))
    wait_for(lambda: time.strftime("%FT%TZ", time.gmtime()) > latest)
    open_shop()
    create("StatefulSet", pod("db"), 1)
    [current] = running("db", 1)
    api.delete(current)
    [stop] = wait_for(lambda: api.get("WorkloadHistory", "statefulset-db", "shop"))["status"]["stops"]
    assert stop["uid"] == current["metadata"]["uid"] and len(api.list("WorkloadHistory", "shop")) == 1
