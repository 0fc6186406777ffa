"""A node that is shut down, and one that loses its power. This runs on the host; the node is an emulated machine."""

import json
import re
from pathlib import Path

import pytest

from harness import (NODE, REPO, Controller, api, causes, chart, component, ebb, holds_for, kubectl, phases, pod,
                     record_of, run, wait_for, wait_until_gone, workload)
from harness.records import version_of

QEMU = component("guest")


def machine(*arguments, **options):
    return run(REPO / "tests/guest/machine", *arguments, **options).stdout


def start_pods(*manifests):
    """The harness's, which must run on the node."""
    script = "import harness, json, sys; json.dump(harness.start_pods(*json.load(sys.stdin)), sys.stdout)"
    return json.loads(machine("exec", "env", "PYTHONPATH=tests/cluster", "/usr/bin/python3", "-c", script,
                              input=json.dumps(manifests)))


def in_agents_metrics(name):
    metrics = machine("exec", "curl", "--silent", "127.0.0.1:9464/metrics")
    return sum(float(value) for value in re.findall(rf"^{name} (\S+)", metrics, re.MULTILINE))


def heartbeat():
    return api.get("NodeTracer", NODE)["metadata"]["resourceVersion"]


def boot_again():
    """Returns once the new boot's agent has settled what the last one left."""
    before = heartbeat()
    machine("boot")
    machine("join")
    wait_for(lambda: heartbeat() != before, timeout=60)
    wait_for(lambda: in_agents_metrics("ebb_outbox_records") == 0, interval=0.5)


def assert_nothing_is_left_open():
    wait_for(lambda: {each["status"]["state"] for each in api.list("PodTeardown")} == {"Complete"}, timeout=60)


@pytest.fixture(scope="module", autouse=True)
def cluster(image):
    machine("boot")
    machine("join")
    with image.open() as archive:
        machine("exec", "ctr", "--namespace", "k8s.io", "images", "import", "-", stdin=archive)
    chart.deploy("--overdue-platform=5m", controller={"enabled": False})
    with Controller():
        yield


class TestPowerLoss:
    @pytest.fixture(scope="class")
    def pods(self):
        started = start_pods(pod("sent"), pod("unsent"), pod("stranded"),
                             pod("open", workload("no-handler"), grace=3600),
                             pod("open-unsent", workload("no-handler"), grace=3600))
        return {each["metadata"]["name"]: each for each in started}

    @pytest.fixture(scope="class")
    def outage(self, pods):
        """The records that the API had when the power went. Two more waited in the outbox."""
        api.delete(pods["sent"])
        api.delete(pods["open"])
        records = {"sent": record_of(pods["sent"]), "open": record_of(pods["open"], state="InProgress")}

        role = api.get("ClusterRole", "ebb-agent")
        api.patch(role, {"rules": [rule for rule in role["rules"] if "podteardowns" not in rule["resources"]]})
        wait_for(lambda: not chart.may("ebb-agent", "create", "podteardowns", "ebbtrace.io"))
        api.delete(pods["open-unsent"])
        wait_for(lambda: in_agents_metrics("ebb_outbox_records") == 1)
        api.delete(pods["unsent"])
        wait_for(lambda: in_agents_metrics("ebb_pod_teardown_duration_seconds_count") == 2)
        # Long enough for an fsync, and well short of the 30 s after which the kernel writes back unasked.
        holds_for(3, lambda: not api.get("PodTeardown", pods["unsent"]["metadata"]["uid"]))

        QEMU.kill()
        api.patch(role, {"rules": role["rules"]})
        return records

    @pytest.fixture(scope="class")
    def drained_meanwhile(self, pods, outage):
        kubectl("cordon", NODE)
        api.evict(pods["stranded"])
        wait_for(lambda: causes(record_of(pods["stranded"], state=None)) == ["NodeUnreachable"], timeout=60)
        wait_for(lambda: "NodeUnreachable" in ebb("why", f"node/{NODE}"), interval=0.5)
        return record_of(pods["stranded"], state=None), ebb("why", "pod/stranded")

    @pytest.fixture(scope="class")
    def rebooted(self, pods, drained_meanwhile):
        kubectl("uncordon", NODE)
        boot_again()
        wait_until_gone(*pods.values())

    def test_the_node_is_unreachable_and_force_is_not_called_safe(self, drained_meanwhile):
        record, answer = drained_meanwhile
        assert (record["status"]["state"], record["status"]["evidence"]) == ("InProgress", "ApiOnly")
        assert "processesAlive" not in record["status"]
        assert "not safe" in answer

    def test_a_finished_record_stays_as_it_was(self, outage, rebooted):
        assert version_of(api.refresh(outage["sent"])) == version_of(outage["sent"])

    def test_a_finished_record_that_waited_in_the_outbox_arrives(self, pods, rebooted):
        record = record_of(pods["unsent"])
        assert (record["status"]["evidence"], record["status"]["processesAlive"]) == ("Kernel", False)
        assert "Shutdown" in phases(record)

    @pytest.mark.parametrize("name", ["open", "open-unsent"])
    def test_an_open_record_is_closed_and_keeps_its_verdict(self, pods, rebooted, name):
        record = record_of(pods[name])
        assert (record["status"]["evidence"], causes(record)) == ("Partial", ["SignalIgnored"])
        assert not record["status"].get("processesAlive")
        assert sum(phases(record).values()) == record["status"]["durationMs"]

    def test_the_outage_stays_the_cause_of_what_it_held_up(self, pods, rebooted):
        assert causes(record_of(pods["stranded"]))[0] == "NodeUnreachable"

    def test_the_new_boot_is_traced_afresh(self, rebooted):
        assert_nothing_is_left_open()
        [deaf] = start_pods(pod("open", workload("no-handler"), grace=3))
        api.delete(deaf)
        record = record_of(deaf)
        assert (record["status"]["evidence"], causes(record)) == ("Kernel", ["SignalIgnored"])
        assert not api.get("NodeTracer", NODE)["status"].get("orphanCgroups")


class TestGracefulShutdown:
    @pytest.fixture(scope="class")
    def records(self):
        """What the API has once the machine is off. The kubelet stops critical pods last, the agent among them."""
        pods = start_pods(pod("clean"), pod("deaf", workload("no-handler"), grace=5),
                          pod("slow", workload("slow", 3000)),
                          pod("critical", workload("no-handler"), grace=30, namespace="kube-system",
                              spec={"priorityClassName": "system-node-critical"}))
        assert "kubelet" in machine("exec", "systemd-inhibit", "--list", "--mode=delay")
        machine("exec", "systemctl", "poweroff", check=False)
        wait_for(lambda: not Path(f"/proc/{QEMU.pid}").exists(), "the machine to turn itself off", timeout=60)
        return {each["metadata"]["name"]: record_of(each, state=None, timeout=0) for each in pods}

    @pytest.mark.parametrize("name, expected", [("deaf", ["SignalIgnored"]), ("slow", ["SlowShutdown"]), ("clean", [])])
    def test_an_ordinary_pod_is_recorded(self, records, name, expected):
        status = records[name]["status"]
        assert (status["evidence"], causes(records[name])) == ("Kernel", expected), str(status)
        # It may still be open: the kubelet goes on to the agent without waiting for a pod's cgroup to go.
        assert (status["trigger"], status["processesAlive"]) == ("NodeShutdown", False)

    def test_a_pod_that_outlives_the_agent_is_recorded_as_far_as_the_agent_lived(self, records):
        status = records["critical"]["status"]
        assert (status["state"], status["trigger"], status["processesAlive"]) == ("InProgress", "NodeShutdown", True)

    def test_the_next_boot_closes_open_records_and_leaves_the_others(self, records):
        boot_again()
        assert_nothing_is_left_open()
        for before in records.values():
            after = api.refresh(before)
            if before["status"]["state"] == "Complete":
                assert version_of(after) == version_of(before)
            else:
                assert causes(after) == causes(before)
                assert not after["status"].get("processesAlive")
        assert api.refresh(records["critical"])["status"]["evidence"] == "Partial"
