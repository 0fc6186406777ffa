"""Time that a pod asked for is Info, and a Job is recorded only if its sidecars are slow."""

import json

import pytest

from harness import (Agent, Controller, api, causes, container, ebb, pod, pre_stop, record_of, start_pods, wait_for,
                     workload)
from harness.agents import CALM, LISTEN, metric


def sleeps(seconds):
    return {"preStop": {"sleep": {"seconds": seconds}}}


def expects(text):
    return {"annotations": {"ebbtrace.io/expected-shutdown": text}}


# name: (its command, more of the manifest, the severity of each cause)
CASES = {
    "sleep-action": (workload("clean"), {"lifecycle": sleeps(2)}, {"SlowHook": "Info"}),
    "sleep-command": (workload("clean"), {"lifecycle": pre_stop(["sh", "-c", "sleep 2"])}, {"SlowHook": "Info"}),
    "sleep-then-slow": (workload("slow", 1500), {"lifecycle": sleeps(2)}, {"SlowHook": "Info", "SlowShutdown": "Info"}),
    "over-half": (workload("slow", 4200), {"grace": 8}, {"SlowShutdown": "Warning"}),
    "does-nothing": (workload("slow", 6000), {}, {"SlowShutdown": "Warning"}),
    "sleep-takes-all": (workload("clean"), {"lifecycle": sleeps(3), "grace": 3}, {"SlowHook": "Warning"}),
    "sleep-starves": (workload("never-exit"), {"lifecycle": sleeps(3), "grace": 5},
                      {"SlowHook": "Warning", "KilledAtDeadline": "Warning"}),
    "expected": (workload("slow", 1500), {"lifecycle": pre_stop(workload("hook", 1500)), "metadata": expects(" 1M ")},
                 {"SlowHook": "Info", "SlowShutdown": "Info"}),
    "exceeded": (workload("slow", 1500), {"lifecycle": pre_stop(workload("hook", 1500)), "metadata": expects("2s")},
                 {"SlowHook": "Warning", "SlowShutdown": "Warning"}),
    "malformed": (workload("slow", 1500), {"metadata": expects("45")}, {"SlowShutdown": "Info"}),
}


@pytest.fixture(scope="module")
def programs(crds):
    with Agent(*CALM, LISTEN), Controller():
        yield


@pytest.fixture(scope="module")
def records(programs):
    pods = start_pods(*(pod(name, command, **more) for name, (command, more, _) in CASES.items()))
    for each in pods:
        api.delete(each)
    return {each["metadata"]["name"]: record_of(each) for each in pods}


def severities(record):
    return {cause["code"]: cause["severity"] for cause in record["status"]["causes"]}


def events():
    return {(each["involvedObject"]["name"], each["reason"]) for each in api.list("Event")
            if each.get("action") == "Teardown"}


@pytest.mark.parametrize("name", CASES)
def test_each_cause_gets_its_severity(records, name):
    assert severities(records[name]) == CASES[name][2]


def test_only_warnings_are_events_and_wasted_time(records):
    warnings = {(name, code) for name, case in CASES.items() for code in case[2] if case[2][code] == "Warning"}
    wait_for(lambda: events() >= warnings)
    # That cause became KilledAtDeadline when the pod was killed.
    assert events() - {("sleep-starves", "SlowShutdown")} == warnings
    wait_for(lambda: {each["name"] for each in json.loads(ebb("top", "-o", "json")) if each["wastedMs"]}
             == {name for name, _ in warnings})
    assert metric("ebb_pod_teardown_causes_total", code="SlowHook") == 7
    assert metric("ebb_pod_teardown_warnings_total", code="SlowHook") == 3


def test_why_shows_info_without_advice_to_shorten_it(records):
    answer = ebb("why", "pod/sleep-action")
    assert "as expected" in answer and "info      SlowHook" in answer and "Shorten" not in answer
    assert 'class="ok">as expected' in ebb("why", "pod/sleep-action", "-o", "html")


def test_a_malformed_annotation_is_reported(records):
    assert '"45" is not a duration' in records["malformed"]["status"]["annotationError"]
    assert '"45" is not a duration' in ebb("why", "pod/malformed")


def test_a_pod_is_stuck_only_after_its_expected_time(records):
    patient, late = start_pods(pod("patient", workload("never-exit"), grace=600, metadata=expects("10m")),
                               pod("late", workload("never-exit"), grace=600, metadata=expects("5s")))
    for each in (patient, late):
        api.delete(each)
    wait_for(lambda: ("late", "SlowShutdown") in events())
    assert severities(record_of(patient, "InProgress")) == {"SlowShutdown": "Info"}
    assert [each["spec"]["pod"]["name"] for each in json.loads(ebb("stuck", "-o", "json"))] == ["late"]
    assert (metric("ebb_pods_overdue"), metric("ebb_pods_stuck")) == (2, 1)


def job(name, sidecar, policy="Never"):
    sidecars = [container("proxy", sidecar, restartPolicy="Always")] if sidecar else []
    template = pod(name, ["sleep", "2"], grace=3, spec={"restartPolicy": policy, "initContainers": sidecars})
    return api.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": template["metadata"],
                       "spec": {"template": {"spec": template["spec"]}}})


def test_a_job_is_recorded_only_if_its_sidecar_is_slow(programs):
    jobs = [job("prompt", workload("clean")), job("alone", None), job("deaf", workload("no-handler")),
            job("slow", workload("slow", 1500), "OnFailure")]
    wait_for(lambda: all(api.refresh(each)["status"].get("succeeded") for each in jobs), timeout=90)
    pods = {name: each for each in api.list("Pod") if (name := each["metadata"].get("labels", {}).get("job-name"))}
    for name, code in ("deaf", "SignalIgnored"), ("slow", "SlowShutdown"):
        record = record_of(pods[name])
        assert (record["status"]["trigger"], causes(record)) == ("Completion", [code])
        assert record["status"]["causes"][0]["container"] == "proxy"
    assert [api.get("PodTeardown", pods[name]["metadata"]["uid"]) for name in ("prompt", "alone")] == [None, None]

    for each in pods.values():
        api.delete(each)
    assert [record_of(pods[name])["status"]["trigger"] for name in ("prompt", "alone", "deaf")] == [
        "Deletion", "Deletion", "Completion"]
