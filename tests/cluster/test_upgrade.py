"""The upgrade from an earlier release, which is built from git."""

import contextlib
import json
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import (REPO, api, causes, chart, ebb, helm, kubectl, record_of, run, start_pod, wait_for,
                     wait_until_gone, workload)
from harness.agents import PINS, outbox

EARLIER = "f2a1fea"
INSTALLED_AGENT = SimpleNamespace(state_dir=chart.STATE)

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def earlier():
    return Path(run(REPO / "tools/fetch", "release", EARLIER).stdout.strip())


@pytest.fixture
def old_definitions(earlier):
    kubectl("delete", "--filename", REPO / "deploy/crds", "--ignore-not-found")
    kubectl("apply", "--filename", earlier / "deploy/crds")
    kubectl("wait", "--for=condition=Established", "--filename", earlier / "deploy/crds")


def uid(pod):
    return pod["metadata"]["uid"]


def deleted(name, grace=2):
    pod = start_pod(name, workload("no-handler"), grace=grace)
    api.delete(pod)
    return pod


def is_explained(pod):
    record = record_of(pod)
    assert (record["status"]["evidence"], causes(record)) == ("Kernel", ["SignalIgnored"]), record["status"]
    return True


@contextlib.contextmanager
def record_refused(pod_name):
    """The API server answers 500 for it, because a webhook at a closed port of the lab must approve it."""
    hook = api.create({"kind": "ValidatingWebhookConfiguration", "metadata": {"name": "down"}, "webhooks": [{
        "name": "down.example.com", "clientConfig": {"url": "https://127.0.0.1:1"}, "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "matchConditions": [{"name": "pod", "expression": f"object.spec.pod.name == '{pod_name}'"}],
        "rules": [{"apiGroups": ["ebbtrace.io"], "apiVersions": ["*"], "resources": ["podteardowns"],
                   "operations": ["CREATE", "UPDATE"]}]}]})
    try:
        yield
    finally:
        api.delete(hook)


KEPT_MAPS = {"ebb_cgroups", "ebb_events", "ebb_stats", "ebb_plugin_runs"}


def map_ids():
    """An upgrade keeps these maps. The others have another layout or size in each release so far."""
    return {path.name: json.loads(run("bpftool", "--json", "map", "show", "pinned", path).stdout)["id"]
            for path in PINS.glob("v1/ebb_*") if path.name in KEPT_MAPS}


def times_printed(pod):
    return sum(json.loads(line)["metadata"]["name"] == uid(pod)
               for log in chart.logs().values() for line in log.splitlines() if line.startswith("{"))


@contextlib.contextmanager
def work_in_progress(name):
    """Leaves a finished record, an open teardown and a waiting outbox to the block, and checks them after it."""
    finished = deleted(f"{name}-finished")
    stored = record_of(finished)
    wait_for(lambda: times_printed(finished))
    with record_refused(f"{name}-waiting"):
        still_open = deleted(f"{name}-open", grace=90)
        opened, opened_at = record_of(still_open, "InProgress"), time.monotonic()
        waiting = deleted(f"{name}-waiting")
        wait_for(lambda: outbox(INSTALLED_AGENT).get(uid(waiting)) == "Complete")
        maps = map_ids()
        yield
        assert maps and maps.items() <= map_ids().items()
        assert not api.get("PodTeardown", uid(waiting))
        assert api.refresh(opened)["status"]["state"] == "InProgress"
    lasted_ms = 1000 * (time.monotonic() - opened_at)
    wait_until_gone(still_open, timeout=120)

    assert is_explained(waiting) and is_explained(still_open)
    closed = record_of(still_open)
    assert closed["metadata"]["uid"] == opened["metadata"]["uid"]
    assert closed["status"]["durationMs"] > lasted_ms
    assert [api.refresh(stored)[part] for part in ("spec", "status")] == [stored["spec"], stored["status"]]
    wait_for(lambda: times_printed(waiting) and times_printed(still_open))
    assert times_printed(finished) <= 1 and times_printed(waiting) == times_printed(still_open) == 1


def test_the_manuals_upgrade_loses_nothing(earlier, old_definitions, installable):
    chart.import_image(earlier / "ebbtrace-image.tar")
    helm("install", "ebbtrace", earlier / "deploy/chart", "--create-namespace", f"--set-string=image.tag={EARLIER}",
         *chart.IN_NAMESPACE)
    try:
        chart.await_rollout()
        with work_in_progress("up"):
            kubectl("apply", "--filename", REPO / "deploy/crds")
            helm("upgrade", "ebbtrace", chart.CHART, "--reset-then-reuse-values", "--set=image.tag=",
                 *chart.IN_NAMESPACE)
            chart.await_rollout()
        assert "SignalIgnored" in ebb("why", "pod/up-finished")
        wait_for(lambda: (history := api.get("WorkloadHistory", "pod-up-finished"))
                 and history["status"]["revisions"][0]["notable"] == 1)
        wait_for(lambda: ebb("doctor"), timeout=60)
    finally:
        chart.uninstall()
