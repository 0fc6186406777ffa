"""`ebb-agent why` on a cluster that has nothing of ebbtrace."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (NODE, REPO, Agent, api, causes, install_crds, pod, record_of, run, start_pod, start_pods, wait_for,
                     workload)
from harness.agents import CALM, PINS
from harness.colocation import bare_node
from harness.footprint import bpf_objects, bpf_objects_held_by
from harness.pages import blocks
from harness.pods import pretend_running
from harness.records import why

WHY = ["ebb-agent", "why", f"--node-name={NODE}"]
STUCK = {
    "deaf": ("SignalIgnored", workload("no-handler")),
    "wrapper": ("SignalNotForwarded", ["sh", "-c", "/bin/workload clean; true"]),
    "slow": ("SlowShutdown", workload("slow", 600_000)),
}


def diagnosed(*flags):
    return {each["spec"]["pod"]["name"]: each for each in json.loads(run(*WHY, "-o", "json", *flags).stdout)}


def test_a_quiet_node_says_so_and_another_node_is_refused():
    assert run(*WHY).stdout == f"No pod is terminating on {NODE}.\n"
    assert "there is no Node node-z" in run(*WHY, "--node-name=node-z", check=False).stderr
    other = api.create(bare_node("node-b"))
    pretend_running(api.create(pod("elsewhere", spec={"nodeName": "node-b"})))
    assert "run this on that node" in run(*WHY, "--node-name=node-b", check=False).stderr
    api.delete(other)


@pytest.fixture(scope="module")
def stuck():
    pods = start_pods(*(pod(name, command, grace=600) for name, (_, command) in STUCK.items()), pod("running"))
    for each in pods[:-1]:
        api.delete(each)
    wait_for(lambda: all(causes(why(f"pod/{name}")) for name in STUCK), "the pods to be overdue", interval=0.5)


def test_it_names_the_causes_and_only_reads(stuck, proxy, tmp_path):
    found = diagnosed(f"--kubeconfig={proxy.route(Agent()).kubeconfig}", f"--state-dir={tmp_path}/state")
    assert {name: causes(each) for name, each in found.items()} == {name: [code] for name, (code, _) in STUCK.items()}
    assert all(each["status"]["processesAlive"] for each in found.values())
    assert found["slow"]["status"]["causes"][0]["waitingOn"]["kind"] == "Timer"
    assert {request.method for request in proxy.requests()} == {"GET"}
    assert not PINS.exists() and not (tmp_path / "state").exists() and not Path("/var/lib/ebbtrace").exists()


def test_the_manuals_kubectl_line_runs_it(stuck, installable):
    [line] = [each for each in blocks(REPO / "docs/install.md", "sh") if "--as-kubelet" in each]
    text = run("bash", "-ec", line.replace("NODE", NODE).replace("registry.example.com", "localhost"), input="").stdout
    assert all(f"pod/{name} in default has been terminating" in text and code in text
               for name, (code, _) in STUCK.items())
    assert "a forced delete is not safe" in text


def test_it_follows_new_deletions_beside_an_installed_agent(stuck):
    install_crds("crds")
    with Agent(*CALM):
        pins = sorted(PINS.rglob("*"))
        late = start_pod("late", workload("no-handler"), grace=2)
        with subprocess.Popen([*WHY, "--watch", "-o", "json"], text=True, stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE) as watch:
            assert watch.stderr.readline().startswith("ready")
            loaded = set(bpf_objects_held_by(watch.pid))
            api.delete(late)
            followed = next(each for each in map(json.loads, watch.stdout) if each["status"]["state"] == "Complete")
            watch.send_signal(signal.SIGINT)
            assert watch.wait() == 0
        for record in (followed, record_of(late)):
            assert (causes(record), record["status"]["evidence"]) == (["SignalIgnored"], "Kernel")
        assert loaded and sorted(PINS.rglob("*")) == pins
        wait_for(lambda: not loaded & bpf_objects())
