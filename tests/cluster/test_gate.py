"""`ebb verify` as a team's pipeline runs it: at the default thresholds, and with the role `view` in one namespace."""

import json
import math
import re
import subprocess
import time

import pytest

from harness import (REPO, Agent, Controller, api, kubectl, node, pod, record_of, run, wait_for, wait_until_gone,
                     workload)
from harness.balancer import Load
from harness.pages import blocks
from harness.servers import NODE_JS, PORT, server
from harness.workloads import SHOP, create, open_shop, running, viewer_of_shop

READY = {"ports": [{"containerPort": PORT}], "readinessProbe": {"tcpSocket": {"port": PORT}, "periodSeconds": 1}}
PASSED, FAILED, INCONCLUSIVE = 0, 1, 2


class Team:
    def __init__(self, options):
        self.options = options
        self.began = time.monotonic()

    def ebb(self, *words):
        return run("ebb", *words, *self.options, check=False)

    def roll(self, name, patch=None):
        self.began = time.monotonic()
        template = {"metadata": {"annotations": {"rolled": str(self.began)}}, **(patch or {})}
        kubectl("patch", f"deploy/{name}", *SHOP, "--patch", json.dumps({"spec": {"template": template}}))

    def verify(self, subject, *more, wait="90s"):
        since = f"--since={math.ceil(1000 * (time.monotonic() - self.began))}ms"
        done = self.ebb("verify", subject, since, f"--wait={wait}", *more)
        return done.returncode, done.stdout + done.stderr


@pytest.fixture(scope="module")
def programs(crds):
    open_shop()
    with Agent() as agent, Controller() as controller:
        yield agent, controller


@pytest.fixture(scope="module")
def team(programs, tmp_path_factory):
    return Team(viewer_of_shop(tmp_path_factory.mktemp("team") / "kubeconfig"))


def serve(name, command, **more):
    create("Deployment", server(name, command, **READY, **more), 1)
    api.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name, "namespace": "shop"},
                "spec": {"selector": {"app": name}, "ports": [{"port": PORT}]}})
    running(name, 1)


def load_on(name, path="/1700"):
    return wait_for(lambda: (made := Load(name, lag=1.5, path=path, per_second=10, timeout=10)).targets() and made)


def history(name):
    return api.get("WorkloadHistory", name, "shop")


def test_the_manuals_pipeline_passes_a_clean_rollout_and_says_what_it_saw(team):
    create("Deployment", pod("web"), 2)
    running("web", 2)
    [pipeline] = [each for each in blocks(REPO / "docs/rollouts.md", "sh") if "ebb verify" in each]
    said = run("bash", "-ec", pipeline.replace("ebb verify", f"ebb verify --kubeconfig {team.options[1]}")).stdout
    assert re.search(r"had 2 teardowns.*: passed\n +seen .* 2 pods stopped.* no port for clients", said)
    assert [team.ebb("verify", *subject.split()).returncode for subject in ("ns/shop", "-l app=web")] == [PASSED] * 2
    assert team.ebb("verify", "deploy/web", "--within=1ms").returncode == FAILED
    assert team.ebb("verify", "deploy/wbe").returncode == INCONCLUSIVE


def test_the_history_outlives_the_records_and_a_restart(team, programs):
    before = history("deployment-web")
    kubectl("delete", "podteardowns", "--all")
    programs[1].stop()
    programs[1].start()
    assert team.ebb("verify", "deploy/web").returncode == PASSED
    assert "had 2 teardowns" in run("ebb", "why", "deploy/web", *SHOP).stdout
    assert history("deployment-web") == before and not before["metadata"].get("finalizers")


def test_a_server_needs_load_and_its_fix_clears_the_failure(team):
    serve("api", [*NODE_JS, "drain"])
    team.roll("api")
    status, said = team.verify("deploy/api")
    assert status == INCONCLUSIVE and "no client was seen on port 8080" in said
    assert team.verify("deploy/api", "--allow-idle")[0] == PASSED

    with load_on("api") as load:
        wait_for(lambda: load.results["ok"] > 10)
        team.roll("api")
        status, said = team.verify("deploy/api")
        assert status == FAILED and load.results["refused"] > 0, said
        [seconds] = set(re.findall(r"harm +ConnectionsRefused.*\n.*\n +fix .* sleep of at least (\d+)s", said))
        refused = sum(map(int, re.findall(r"ConnectionsRefused in container app \((\d+) in all", said)))
        assert refused == pytest.approx(load.results["refused"], abs=1)
        wait_for(lambda: f"{refused} in all, in 1 of 1" in kubectl("describe", "deploy/api", *SHOP))

        sleep = {"name": "app", "lifecycle": {"preStop": {"sleep": {"seconds": int(seconds)}}}}
        team.roll("api", {"spec": {"containers": [sleep]}})
        assert "already have the fix" in team.verify("deploy/api")[1]
        answer = team.ebb("why", "deploy/api").stdout
        assert "already have the fix" in answer and "add a preStop sleep" not in answer

    with load_on("api") as load:
        wait_for(lambda: load.results["ok"] > 10)
        team.roll("api")
        status, said = team.verify("deploy/api")
    assert set(load.results) == {"ok"}
    assert status == PASSED and "clients used 1 of 1 pod, on port 8080" in said, said
    answer = team.ebb("why", "deploy/api").stdout
    assert "harm " not in answer and "Not seen again: ConnectionsRefused" in answer
    assert len([line for line in answer.splitlines() if "SlowHook" in line]) == 1


def test_the_annotation_makes_a_known_finding_info(team):
    ignore = {"annotations": {"ebbtrace.io/ignore": "Process = NC,\nport=nope, port=80,\n"}}
    script = "trap 'exit 0' TERM; nc -l -p 80 & wait"
    create("Deployment", pod("helper", ["sh", "-c", script], metadata=ignore), 1)
    [old] = running("helper", 1)
    team.roll("helper")
    status, said = team.verify("deploy/helper")
    answer = team.ebb("why", f"pod/{old['metadata']['name']}").stdout
    assert "ChildrenKilled" in answer and "has the entry process=nc" in answer and '"port=nope"' in answer
    assert status == PASSED, said


def test_a_rollout_that_does_not_finish_does_not_pass(team):
    create("Deployment", pod("never"), 2, strategy={"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}})
    running("never", 2)
    team.roll("never", {"spec": {"nodeSelector": {"no": "such"}}})
    wait_for(lambda: (found := history("deployment-never")) and found["status"]["stops"][0]["recorded"], timeout=60)
    for subject in "deploy/never", "ns/shop":
        status, said = team.verify(subject, wait="1s")
        assert status == INCONCLUSIVE and "is unfinished: 1 of 2 replicas" in said
    kubectl("delete", "deploy/never", *SHOP)


def test_an_error_of_the_api_server_does_not_end_the_wait(team, proxy, tmp_path):
    routed = proxy.route(Controller())
    config = json.loads(routed.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": api.token_for("default", "shop")}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    kubectl("create", "rolebinding", "pipeline", "--clusterrole=view", "--serviceaccount=shop:default", *SHOP)
    options = [*SHOP, "--kubeconfig", tmp_path / "kubeconfig"]
    wait_for(lambda: run("ebb", "top", *options))
    assert not proxy.requests("GET", "podteardowns")
    with proxy.answering(503, path="workloadhistories"):
        asked = len(proxy.requests("GET", "workloadhistories"))
        gate = subprocess.Popen(["ebb", "verify", "deploy/web", "--wait=60s", *options], stdout=subprocess.DEVNULL)
        wait_for(lambda: len(proxy.requests("GET", "workloadhistories")) > asked + 1)
    assert gate.wait(60) == PASSED
    assert not proxy.requests("GET", "podteardowns")


def test_the_team_gets_every_answer_for_its_namespace_and_none_of_another(team):
    elsewhere = api.create(pod("elsewhere", workload("no-handler"), grace=1))
    create("Deployment", pod("deaf", workload("no-handler"), grace=600), 1)
    [deaf] = running("deaf", 1)
    for each in deaf, elsewhere:
        api.delete(each)
    name = deaf["metadata"]["name"]
    wait_for(lambda: re.search(rf"{name} .*SignalIgnored", team.ebb("stuck", *SHOP).stdout))
    answer = team.ebb("why", f"pod/{name}")
    assert "Handle the signal" in answer.stdout and "ebb-viewer can read them" in answer.stdout
    for command, word in ("list", "web"), ("top", "Total for"), ("report", "namespace shop"):
        done = team.ebb(command)
        assert done.returncode == 0 and "covers only shop" in done.stderr
        assert word in done.stdout and "elsewhere" not in done.stdout
    status, said = team.verify("deploy/deaf", wait="1s")
    assert status == FAILED and "had SignalIgnored" in said and "Handle the signal" in said
    run("kill", "-KILL", node.main_pid(deaf))


def test_a_pod_that_is_killed_while_the_agent_is_down_is_a_gap(team, programs):
    agent, _ = programs
    create("Deployment", pod("pair", grace=2), 2)
    first, second = running("pair", 2)
    team.began = time.monotonic()
    api.delete(first)
    record_of(first)
    with agent.paused():
        run("kill", "-STOP", node.main_pid(second))
        api.delete(second)
        wait_until_gone(second)
        gap = f"without a record, such as {second['metadata']['name']}"
        wait_for(lambda: gap in team.verify("deploy/pair", wait="1s")[1])
        assert team.verify("deploy/pair", wait="1s")[0] == INCONCLUSIVE
    record_of(second)
    wait_for(lambda: team.verify("deploy/pair", wait="1s")[0] == FAILED)


def test_a_rollout_that_no_controller_saw_does_not_pass(team, programs):
    _, controller = programs
    old = running("web", 2)
    controller.stop()
    team.roll("web")
    wait_until_gone(*old)
    running("web", 2)
    status, said = team.verify("deploy/web", wait="1s")
    assert status == INCONCLUSIVE and "has not reported" in said
    controller.start()
    status, said = team.verify("deploy/web")
    assert status == INCONCLUSIVE and "had 2 teardowns" in said and "only since" in said
