"""The chart and the image, installed as an operator would, from the first teardown to the uninstall."""

from pathlib import Path

import pytest

from harness import (NODE, REPO, api, causes, chart, kubectl, node, pages, phases, record_of, run, start_pod,
                     timestamps, wait_for, workload)
from harness.chart import STATE, await_rollout, deploy, installation, pods_of
from harness.footprint import bpf_objects, bpf_objects_held_by

PINS = Path("/sys/fs/bpf")

pytestmark = pytest.mark.usefixtures("installable")


def apply_manifests():
    kubectl("apply", "--filename", REPO / "deploy/crds", "--filename", REPO / "deploy/manifests")
    await_rollout()


def in_agent(*command):
    return kubectl("exec", "daemonset/ebb-agent", *chart.IN_NAMESPACE, "--", *command)


def agent_pid():
    return int(run("pgrep", "--exact", "ebb-agent").stdout)


def files_on_the_node():
    return {*STATE.rglob("*"), *PINS.glob("ebb*")}


def assert_a_teardown_is_explained(name):
    deaf = start_pod(name, workload("no-handler"), grace=2)
    api.delete(deaf)
    record = record_of(deaf)
    assert (record["status"]["evidence"], causes(record)) == ("Kernel", ["SignalIgnored"])


class TestDefaultInstallation:
    @pytest.fixture(scope="class", autouse=True)
    def installed(self):
        with installation():
            yield

    def test_a_teardown_is_explained(self):
        assert_a_teardown_is_explained("deaf")

    def test_bpftool_in_the_agent_shows_a_pods_uid(self):
        watched = start_pod("watched")
        assert watched["metadata"]["uid"] in in_agent("bpftool", "map", "dump", "name", "ebb_cgroups")

    def test_the_bpftool_page_shows_what_it_says_of_a_stuck_pod(self):
        commands, promised = zip(*pages.transcript(REPO / "docs/bpftool.md"))
        with node.scratch_file_system() as disk:
            stuck = start_pod("uploader", ["sh", "-c", "/bin/workload writer /scratch/file; true"], grace=2,
                              spec={"volumes": [{"name": "scratch", "hostPath": {"path": str(disk)}}]},
                              volumeMounts=[{"name": "scratch", "mountPath": "/scratch"}])
            with node.frozen_file_system(disk):
                api.delete(stuck)
                wait_for(lambda: "BlockedInKernel" in causes(record_of(stuck, "InProgress")), timeout=60)
                shown = pages.outputs_of(commands)
        assert any(promised)
        assert list(map(pages.without_particulars, shown)) == list(map(pages.without_particulars, promised))
        assert "SignalNotForwarded" in causes(record_of(stuck))

    def test_the_agent_holds_no_other_pods_mounts(self):
        tenant = start_pod("tenant")
        (before,) = pods_of("agent")
        api.delete(before)
        wait_for(lambda: not api.refresh(before) and pods_of("agent"))
        await_rollout()
        assert tenant["metadata"]["uid"] in Path("/proc/1/mountinfo").read_text()
        assert tenant["metadata"]["uid"] not in Path(f"/proc/{agent_pid()}/mountinfo").read_text()

    def test_the_second_controller_takes_over(self):
        def leader():
            holder = (api.get("Lease", "ebb-controller", chart.NAMESPACE) or {}).get("spec", {}).get("holderIdentity")
            return next((each for each in pods_of("controller") if each["metadata"]["name"] in (holder or "")), None)

        assert len(pods_of("controller")) == 2
        first = wait_for(leader)
        api.evict(first)
        wait_for(lambda: (now := leader()) and now["metadata"]["uid"] != first["metadata"]["uid"], "a new leader")

    def test_an_upgrade_in_the_middle_of_a_teardown_leaves_its_record_whole(self):
        (before,) = pods_of("agent")
        slow = start_pod("slow", workload("slow", 30_000), grace=120)
        api.delete(slow)
        record_of(slow, "InProgress")
        deploy(agent={"env": [{"name": "UPGRADED", "value": "yes"}]})
        assert not api.refresh(before)

        record = record_of(slow)
        noted = timestamps(slow)
        assert (record["status"]["evidence"], causes(record)) == ("Kernel", ["SlowShutdown"])
        assert phases(record)["Shutdown"] == pytest.approx(noted["exit"] - noted["term"], abs=150)

    def test_the_controllers_hold_up_no_drain_and_their_successors_finish_its_record(self):
        kubectl("cordon", NODE)
        api.delete(start_pod("first-to-go", workload("no-handler"), grace=2, spec={"nodeName": NODE}))
        (begun,) = wait_for(lambda: api.list("NodeTeardown"))
        kubectl("drain", NODE, "--force", "--ignore-daemonsets", "--timeout=100s")
        assert not any(each["spec"].get("nodeName") for each in pods_of("controller"))
        kubectl("uncordon", NODE)
        wait_for(lambda: api.refresh(begun)["status"].get("outcome") == "Returned", timeout=60)


def test_the_smallest_set_of_capabilities_is_enough():
    with installation(agent={"privileged": False}):
        cap_perfmon, cap_bpf = 1 << 38, 1 << 39
        status = Path(f"/proc/{agent_pid()}/status").read_text()
        assert f"CapEff:\t{cap_perfmon | cap_bpf:016x}" in status
        assert_a_teardown_is_explained("deaf-too")


def test_uninstalling_from_a_quiet_node_leaves_nothing_on_it():
    with installation():
        loaded = set(bpf_objects_held_by(agent_pid()))
        assert loaded and files_on_the_node()
    assert files_on_the_node() == set()
    wait_for(lambda: not loaded & bpf_objects(), "the kernel to drop the agent's programs and maps")
    assert kubectl("get", "clusterroles,clusterrolebindings,roles,rolebindings,validatingadmissionpolicies",
                   "--all-namespaces", "--selector=app.kubernetes.io/name=ebbtrace", "--output=name") == ""


def test_the_plain_manifests_install_it_too():
    apply_manifests()
    assert_a_teardown_is_explained("deaf-as-well")


def test_an_agent_that_will_go_with_the_pods_of_its_deleted_node_records_them_first():
    apply_manifests()
    orphan = start_pod("orphan", workload("never-exit"))
    api.delete(api.get("Node", NODE))
    record = record_of(orphan, state="InProgress")
    assert api.refresh(orphan) and pods_of("agent")
    assert (record["status"]["processesAlive"], causes(record)) == (True, ["NodeDeletedUndrained"])
