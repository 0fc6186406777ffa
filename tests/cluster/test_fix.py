"""`ebb fix`: the manual's guide under load, and its patch for each kind of workload."""

import json
import time

import pytest
import yaml

from harness import REPO, Agent, Controller, api, ebb, kubectl, pod, pre_stop, record_of, run, wait_for, workload
from harness.balancer import Load
from harness.pages import blocks
from harness.servers import NODE_JS, PORT, server
from harness.workloads import SHOP, create, open_shop, running

READY = {"ports": [{"containerPort": PORT}], "readinessProbe": {"tcpSocket": {"port": PORT}, "periodSeconds": 1}}


@pytest.fixture(scope="module", autouse=True)
def programs(crds):
    open_shop()
    with Agent(), Controller():
        yield


def patch_of(subject):
    return json.loads(ebb("fix", subject, "-o", "json", *SHOP))


def test_the_guide_leads_from_failed_requests_to_a_passing_gate(tmp_path):
    def follow(commands):
        return run("bash", "-ec", commands, cwd=tmp_path, check=False, timeout=300)

    find, explain, fix, prove = blocks(REPO / "docs/fix.md", "sh")
    create("Deployment", server("web", [*NODE_JS, "drain"], **READY, lifecycle=pre_stop(["echo", "a; b"])), 1)
    api.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web", "namespace": "shop"},
                "spec": {"selector": {"app": "web"}, "ports": [{"port": PORT}]}})
    running("web", 1)
    assert patch_of("deploy/web") == {} and "Send it load" in follow(explain).stdout

    def load():
        return wait_for(lambda: (made := Load("web", lag=1.5, per_second=20, timeout=10)).targets() and made)

    with load() as before:
        assert follow(find).returncode == 1
    assert before.failures
    assert "Add a preStop sleep of" in follow(explain).stdout
    assert follow(fix).returncode == 0
    [fixed] = running("web", 1)
    assert fixed["spec"]["containers"][0]["lifecycle"]["preStop"]["exec"]["command"][-2:] == ["echo", "a; b"]
    # This returns when the old pod has been gone for longer than the guide looks back.
    run("ebb", "verify", "deploy/web", "--wait=2m", *SHOP, check=False)
    assert patch_of("deploy/web") == {}

    with load() as after:
        proof = follow(prove)
    assert (proof.returncode, after.failures) == (0, {}), proof.stdout + proof.stderr
    assert patch_of("deploy/web") == {} and "needs no change" in follow(explain).stdout


def cron_job(manifest):
    """Its run is made here, with the name that the CronJob would give it now."""
    name = manifest["metadata"]["name"]
    template = {"metadata": {"labels": {"app": name}}, "spec": {**manifest["spec"], "restartPolicy": "Never"}}
    api.create({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": name, "namespace": "shop"},
                "spec": {"schedule": "@yearly", "jobTemplate": {"spec": {"backoffLimit": 0, "template": template}}}})
    kubectl("create", "job", f"{name}-{int(time.time()) // 60}", f"--from=cronjob/{name}", *SHOP)


# Without quotes, YAML would take these names for a boolean or a number.
@pytest.mark.parametrize("kind, name", [("StatefulSet", "true"), ("DaemonSet", "1e3"), ("CronJob", "on")])
def test_kubectl_and_kustomize_apply_the_patch_alike(kind, name, tmp_path):
    subject = f"{kind.lower()}/{name}"
    manifest = pod(name, workload("slow", "60000"), grace=3)
    if kind == "CronJob":
        cron_job(manifest)
    else:
        create(kind, manifest, 1 if kind == "StatefulSet" else None)
    [old] = running(name, 1)
    api.delete(old)
    record_of(old)
    wait_for(lambda: patch_of(subject))

    (tmp_path / "patch.yaml").write_text(ebb("fix", subject, "-o", "yaml", *SHOP))
    base = json.loads(kubectl("get", subject, "-o", "json", *SHOP))
    (tmp_path / "base.yaml").write_text(json.dumps(base | {"metadata": {"name": name}}))
    (tmp_path / "kustomization.yaml").write_text("{resources: [base.yaml], patches: [path: patch.yaml]}")
    customized = yaml.safe_load(kubectl("kustomize", tmp_path))["spec"]
    patched = json.loads(kubectl("patch", subject, "--patch-file", tmp_path / "patch.yaml", "-o", "json", *SHOP))
    assert customized == patched["spec"]
    template = (customized["jobTemplate"]["spec"] if kind == "CronJob" else customized)["template"]
    assert template["spec"]["terminationGracePeriodSeconds"] > 3


def test_a_pod_has_no_template():
    done = run("ebb", "fix", "pod/web", check=False)
    assert done.returncode == 1 and "give a workload" in done.stderr
