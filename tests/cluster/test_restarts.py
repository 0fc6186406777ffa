"""Restarts of containers, from the kubelet's probe to each place where a user sees them."""

import json

import pytest

from harness import (Agent, Controller, api, causes, ebb, kubectl, pod, record_of, run, start_pods, wait_for,
                     workload)
from harness.agents import LISTEN, metric
from harness.records import why
from harness.workloads import SHOP, create, open_shop, viewer_of_shop

NEVER_ANSWERS = {"tcpSocket": {"port": 8080}, "periodSeconds": 1, "failureThreshold": 2}


def probed(name, *way, **probe):
    """It listens nowhere, so its liveness probe fails."""
    return pod(name, workload(*way), livenessProbe=NEVER_ANSWERS | probe)


def restart_of(running, state="Complete", count=1):
    def record():
        found = api.get("ContainerRestart", f"{running['metadata']['uid']}-app")
        assert found and found["status"]["state"] == state and found["status"]["count"] >= count, found
        return found
    return wait_for(record, timeout=90)


def restart_count(running):
    return sum(each["restartCount"] for each in api.refresh(running)["status"].get("containerStatuses", []))


@pytest.fixture(scope="module")
def programs(crds, tmp_path_factory):
    open_shop()
    capture = tmp_path_factory.mktemp("capture") / "capture.gz"
    with Agent(LISTEN, f"--capture={capture}") as agent, Controller() as controller:
        yield agent, controller, capture


@pytest.fixture(scope="module")
def pods(programs):
    """They all start at once, because each waits for the kubelet."""
    create("Deployment", probed("api", "no-handler", terminationGracePeriodSeconds=5), 1)
    answers = {"livenessProbe": {"httpGet": {"port": 8080, "path": "/group"}, "periodSeconds": 1, "timeoutSeconds": 5,
                                 "initialDelaySeconds": 2}}
    serves = ["sh", "-c", "trap exit TERM; echo >/tmp/group; httpd -f -p 8080 -h /tmp & wait"]
    made = map(api.create, [
        pod("exits", ["sh", "-c", "sleep 1; exit 3"], livenessProbe=NEVER_ANSWERS | {"failureThreshold": 30}),
        pod("deadline", serves, **answers, spec={"activeDeadlineSeconds": 25}),
        pod("resized", serves, **answers, resources={"limits": {"memory": "64Mi"}},
            resizePolicy=[{"resourceName": "memory", "restartPolicy": "RestartContainer"}]),
        probed("deleted", "no-handler", terminationGracePeriodSeconds=20),
    ])
    [api_pod] = wait_for(lambda: api.list("Pod", "shop"))
    return {each["metadata"]["name"]: each for each in made} | {"api": api_pod}


def test_a_restart_that_hangs_is_stuck_and_a_deletion_takes_it_over(pods):
    deleted = pods["deleted"]
    assert causes(restart_of(deleted, "InProgress")) == ["ProbeFailed", "SignalIgnored"]
    assert "SignalIgnored" in next(line for line in ebb("stuck").splitlines() if "deleted" in line)
    api.delete(deleted, grace=1)
    restart_of(deleted)
    assert not [line for line in ebb("stuck").splitlines() if "deleted" in line and "restarts" in line]
    assert causes(record_of(deleted))[0] == "SignalIgnored"
    assert why("pod/deleted")["kind"] == "PodTeardown"


def test_a_changed_spec_is_not_blamed_on_a_probe_that_passes(pods):
    resized = pods["resized"]
    wait_for(lambda: api.refresh(resized)["status"]["phase"] == "Running")
    kubectl("patch", "pod/resized", "--subresource=resize", "--patch", json.dumps({"spec": {"containers": [
        {"name": "app", "resources": {"limits": {"memory": "96Mi"}, "requests": {"memory": "64Mi"}}}]}}))
    status = restart_of(resized)["status"]
    assert (status["trigger"], status["causes"]) == ("Other", [])


def test_a_restart_is_everywhere_that_a_stop_is(programs, pods, tmp_path):
    _, controller, capture = programs
    name = pods["api"]["metadata"]["name"]
    record = restart_of(pods["api"])
    [stopped] = record["status"]["containers"]
    assert (record["status"]["trigger"], record["spec"]["graceSeconds"]) == ("LivenessProbe", 5)
    assert 5000 <= stopped["killMs"] < 30_000 and stopped["exitCode"] == 137
    assert record["status"]["causes"][0]["facts"]["reason"] == "ProbeTooEarly"

    assert ebb("why", f"pod/{name}", *SHOP).startswith(f"pod/{name} in shop: container app ")
    assert json.loads(ebb("why", f"pod/{name}", "-o", "json", *SHOP))["kind"] == "ContainerRestart"
    assert "ProbeFailed" in ebb("why", f"crs/{record['metadata']['name']}", "-o", "html")
    assert "ProbeFailed" in ebb("why", "deploy/api", *SHOP)
    assert "LivenessProbe" in ebb("list", "-l", "app=api", *SHOP)
    assert "LivenessProbe" in run("ebb", "replay", capture).stdout
    assert metric("ebb_container_restarts_total", trigger="LivenessProbe") >= 1
    wait_for(lambda: controller.exported(record["metadata"]["name"]))
    wait_for(lambda: "ProbeFailed" in kubectl("describe", f"pod/{name}", *SHOP))

    viewer = viewer_of_shop(tmp_path / "kubeconfig")
    wait_for(lambda: [rank["restarts"] > 0 for rank in json.loads(ebb("top", "-o", "json", *viewer))] == [True])
    assert "ProbeFailed" in ebb("why", f"pod/{name}", *viewer)
    gate = run("ebb", "verify", "deploy/api", "--wait=5m", *viewer, check=False)
    assert gate.returncode == 1 and "ProbeFailed" in gate.stdout
    [container] = json.loads(ebb("fix", "deploy/api", "-o", "json", *viewer))["spec"]["template"]["spec"]["containers"]
    assert container["startupProbe"]["tcpSocket"] == {"port": 8080}


def test_an_exit_by_itself_and_the_end_of_a_pod_are_no_restarts(pods):
    wait_for(lambda: restart_count(pods["exits"]) >= 1)
    assert record_of(pods["deadline"])["status"]["trigger"] == "DeadlineExceeded"
    assert {each["spec"]["pod"]["name"] for each in api.list("ContainerRestart")}.isdisjoint({"exits", "deadline"})
    assert "exited with status 3" in run("ebb", "why", "pod/exits", check=False).stderr


@pytest.mark.full
def test_the_count_outlasts_the_agent(programs, pods):
    agent = programs[0]
    looping = api.create(probed("looping", "clean"))
    restart_of(looping)
    agent.stop()
    agent.start()
    restart_of(looping, count=3)
    wait_for(lambda: restart_of(looping)["status"]["count"] - restart_count(looping) in (0, 1))


@pytest.mark.full
def test_the_flag_switches_it_off(programs):
    agent = programs[0]
    agent.stop()
    with Agent("--no-restarts"):
        [unrecorded] = start_pods(probed("unrecorded", "clean", initialDelaySeconds=3))
        wait_for(lambda: restart_count(unrecorded) >= 2, timeout=90)
    agent.start()
    assert not api.get("ContainerRestart", f"{unrecorded['metadata']['uid']}-app")
