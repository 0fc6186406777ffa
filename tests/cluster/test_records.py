"""That each pod gets one true record: its times, its identity, and through the agent's own troubles."""

import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness import (NODE, Agent, Controller, api, causes, ebb, install_crds, kubectl, lab, node, phases, pod,
                     pre_stop, record_of, run, start_pod, start_pods, timestamps, wait_for, wait_until_gone, workload)
from harness.agents import CALM, LISTEN, PINS, metric
from harness.proxy import Proxy


@pytest.fixture
def agent(crds):
    with Agent(*CALM) as running:
        yield running


def test_a_hook_and_a_shutdown_agree_with_the_workloads_own_clock(agent):
    timed = start_pod("timed", workload("slow", 1200), lifecycle=pre_stop(workload("hook", 1500)))
    api.delete(timed)
    record, own = record_of(timed), timestamps(timed)
    assert phases(record)["Hook"] == pytest.approx(own["term"] - own["hook-start"], abs=150)
    assert phases(record)["Shutdown"] == pytest.approx(own["exit"] - own["term"], abs=150)
    # A hook costs time until the stop signal, so the runtime's delay after the hook is measured and not assumed.
    ran, delay = own["hook-end"] - own["hook-start"], own["term"] - own["hook-end"]
    cost = record["status"]["causes"][0]["costMs"]
    assert cost >= int(ran) and cost == pytest.approx(ran + delay, abs=150)


def test_twenty_at_once_get_twenty_right_records_for_one_write_each_if_healthy(crds):
    modes = {"clean": [], "no-handler": ["SignalIgnored"]}
    pods = start_pods(*(pod(f"{mode}-{n}", workload(mode), grace=2) for mode in modes for n in range(10)))
    with Proxy() as proxy, proxy.route(Agent(*CALM)):
        maps = run("bpftool", "map", "dump", "name", "ebb_cgroups").stdout
        assert all(each["metadata"]["uid"] in maps for each in pods)
        with ThreadPoolExecutor(20) as threads:
            list(threads.map(api.delete, pods))
        for each in pods:
            record = record_of(each)
            assert record["spec"]["pod"] == {key: each["metadata"][key] for key in ("namespace", "name", "uid")}
            assert causes(record) == modes[each["metadata"]["name"].rpartition("-")[0]]
            assert record["status"]["evidence"] == "Kernel"
            assert sum(phases(record).values()) == record["status"]["durationMs"]
            assert causes(record) or record["metadata"]["generation"] == 1
        assert len(proxy.requests("POST", "podteardowns")) == 20
        assert all("fieldSelector" in str(request) for request in proxy.requests("GET", r"/api/v1/"))


def test_a_namesake_gets_its_own_record_and_both_outlive_their_namespace(agent):
    namespace = api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
    wait_for(lambda: api.get("ServiceAccount", "default", "shop"))
    first = start_pod("web-0", workload("no-handler"), grace=1, namespace="shop")
    api.delete(first)
    wait_until_gone(first)
    second = start_pod("web-0", namespace="shop")
    api.delete(namespace)
    assert (causes(record_of(first)), causes(record_of(second))) == (["SignalIgnored"], [])

    for spelling in (["pod/web-0"], ["po", "web-0"]):
        assert json.loads(ebb("why", *spelling, "-n", "shop", "-o", "json"))["spec"] == record_of(second)["spec"]
    assert yaml.safe_load(ebb("-nshop", "why", "pods/web-0", "-oyaml"))["status"] == record_of(second)["status"]
    assert "SignalIgnored" in kubectl("get", "podteardowns", first["metadata"]["uid"])
    assert ebb("top", "-n", "shop").splitlines()[1].split()[:3] == ["shop", "pod/web-0", "2"]


def test_a_restarted_container_is_no_part_of_the_teardown(agent):
    restarted = start_pod("restarted")
    run("kill", "-KILL", node.main_pid(restarted))
    wait_for(lambda: (status := api.refresh(restarted)["status"]["containerStatuses"][0])["restartCount"] == 1
             and status["ready"], timeout=60)
    api.delete(restarted)
    status = record_of(restarted)["status"]
    assert (status["causes"], len(status["containers"])) == ([], 1)


def test_a_static_pod_is_recorded_when_it_stops_and_not_when_its_mirror_is_deleted(agent):
    manifest = lab.STATIC_PODS / "static.json"
    manifest.write_text(json.dumps(pod("static", workload("no-handler"), grace=2)))

    def mirror(other_than=None):
        found = api.get("Pod", f"static-{NODE}")
        return found and found["status"]["phase"] == "Running" and found["metadata"]["uid"] != other_than and found

    first = wait_for(mirror, timeout=90)
    api.delete(first)
    second = wait_for(lambda: mirror(other_than=first["metadata"]["uid"]), timeout=120)
    manifest.unlink()
    assert causes(record_of(second)) == ["SignalIgnored"]
    assert not api.get("PodTeardown", first["metadata"]["uid"])


def test_a_teardown_that_no_agent_lived_to_see_is_whole(agent):
    deaf = start_pod("unwatched", workload("no-handler"), grace=2)
    agent.kill()
    api.delete(deaf)
    wait_until_gone(deaf)
    agent.start()
    record = record_of(deaf)
    assert (causes(record), record["status"]["evidence"]) == (["SignalIgnored"], "Partial")
    assert {"Shutdown", "Runtime", "Network", "Cleanup"} <= set(phases(record))


def test_records_wait_out_the_api_and_a_restart(crds):
    with Proxy() as proxy, proxy.route(Agent(*CALM)) as agent:
        waiting = start_pod("waiting")
        with proxy.answering(503, "POST", "podteardowns"):
            api.delete(waiting)
            wait_for(lambda: proxy.requests("POST", "podteardowns"))
            agent.stop()
            assert PINS.exists()
        agent.start()
        assert record_of(waiting)["status"]["evidence"] == "Kernel"
    assert not PINS.exists() and not agent.state_dir.exists()


def test_an_open_record_is_finished_from_the_outbox_or_else_closed(crds):
    with Proxy() as proxy, proxy.route(Agent(LISTEN)) as agent:
        kept, forgotten = start_pods(*(pod(name, workload("no-handler"), grace=600) for name in ("kept", "forgotten")))
        for each in (kept, forgotten):
            api.delete(each)
            record_of(each, state="InProgress")
        with proxy.answering(503, "PUT", "podteardowns"):
            run("kill", "-KILL", node.main_pid(kept))
            wait_for(lambda: metric("ebb_pod_teardown_duration_seconds_count") == 1)
            proxy_writes = len(proxy.requests("PUT", "podteardowns"))
            wait_for(lambda: len(proxy.requests("PUT", "podteardowns")) > proxy_writes)
            agent.kill()
        agent.start()
        assert record_of(kept)["status"]["evidence"] == "Kernel"

        agent.kill()
        run("ebb-agent", "purge", f"--state-dir={agent.state_dir}")
        run("kill", "-KILL", node.main_pid(forgotten))
        wait_until_gone(forgotten)
        agent.start()
        closed = record_of(forgotten)
        assert (closed["status"]["evidence"], causes(closed)) == ("Partial", ["SignalIgnored"])


def test_healthy_teardowns_can_be_left_to_the_metrics(crds):
    with Agent("--record=notable", *CALM, LISTEN):
        pods = start_pods(pod("unremarkable"), pod("notable", workload("no-handler"), grace=1))
        for each in pods:
            api.delete(each)
        record_of(pods[1])
        wait_for(lambda: metric("ebb_pod_teardown_duration_seconds_count") == 2)
        assert not api.get("PodTeardown", pods[0]["metadata"]["uid"])


@pytest.mark.full
def test_an_open_record_is_written_again_after_the_definitions_were_deleted(agent):
    deaf = start_pod("redefined", workload("no-handler"), grace=600)
    with Controller():
        api.delete(deaf)
        first = record_of(deaf, state="InProgress")
        kubectl("delete", "--filename", lab.REPO / "deploy/crds")
        install_crds("crds")
        wait_for(lambda: causes(record_of(deaf, state="InProgress")) == ["SignalIgnored"])
        again = record_of(deaf, state="InProgress")
        assert again["status"]["evidence"] == "Kernel" and again["metadata"]["uid"] != first["metadata"]["uid"]
        run("kill", "-KILL", node.main_pid(deaf))
        assert causes(record_of(deaf)) == ["SignalIgnored"]


@pytest.mark.full
def test_a_record_from_an_agents_absence_is_closed_though_the_agent_writes_none(crds):
    stranded = start_pod("stranded")
    with Agent("--record=notable", *CALM) as agent, Controller():
        with agent.paused(), lab.component("kubelet").paused():
            # This saves the 90 s after which the agent counts as absent.
            api.delete(api.get("NodeTracer", NODE))
            api.patch(api.get("Node", NODE), {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}},
                      "status")
            api.patch(stranded, {"metadata": {"finalizers": ["a.b/c"]}})
            api.delete(stranded)
            assert causes(record_of(stranded, state="InProgress")) == ["NodeUnreachable"]
        wait_for(lambda: api.get("NodeTracer", NODE), timeout=60)
        api.patch(stranded, {"metadata": {"finalizers": None}})
        record = record_of(stranded, timeout=40)
    assert record["status"]["evidence"] == "ApiOnly" and "NodeUnreachable" in causes(record)
    wait_for(lambda: not api.get("Node", NODE)["spec"].get("taints"), timeout=60)


def test_a_second_agent_is_refused_and_purge_removes_what_a_killed_one_left(agent):
    purge = ["ebb-agent", "purge", f"--state-dir={agent.state_dir}"]
    for command in (["ebb-agent", f"--node-name={NODE}", "--state-dir=/run/tmp/second"], purge):
        assert "another ebb-agent runs" in run(*command, check=False).stderr
    agent.kill()
    run(*purge)
    assert not PINS.exists() and not agent.state_dir.exists()


def test_a_cgroup_of_no_pod_is_reported(crds):
    if node.UNIFIED:
        pytest.skip("on cgroup v2 the kubelet sweeps it at once")
    leaked = node.CGROUPS / "unified/kubepods/pod11111111-2222-4333-8444-555555555555"
    leaked.mkdir()
    with Agent():
        [orphan] = wait_for(lambda: api.get("NodeTracer", NODE)["status"]["orphanCgroups"], timeout=60)
        assert orphan["podUid"] in leaked.name and orphan["podUid"] in ebb("stale")
    leaked.rmdir()


def test_trace_needs_no_cluster_and_any_process_name_is_valid_json():
    script = r"printf '\033[2J\377\042' > /proc/1/comm; while :; do sleep 1; done"
    odd = start_pod("odd", ["sh", "-c", script], grace=1)
    with node.process("ebb-agent", "trace", "-o", "json", env={"PATH": os.environ["PATH"]},
                      stdout=subprocess.PIPE, stderr=subprocess.PIPE) as trace:
        assert b"ready" in trace.stderr.readline()
        api.delete(odd)
        deadline = time.monotonic() + 60
        while (event := json.loads(trace.stdout.readline()))["kind"] != "Signal":
            assert time.monotonic() < deadline
    assert (event["podUid"], event["signal"]["fate"]) == (odd["metadata"]["uid"], "Ignored")
    assert event["process"]["comm"] == r'\x1b[2J\xff"'
