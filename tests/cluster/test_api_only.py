# lab: --no-kubelet
"""What is left with the API alone: the controller without agents, `ebb` without anything, and bad input."""

import base64
import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

from harness import (Controller, api, causes, ebb, holds_for, install_crds, kubectl, lab, phases, pod, record_of, run,
                     wait_for)
from harness.colocation import doctor
from harness.leftovers import Operator, ago, tracer
from harness.node import process
from harness.pods import pretend_running
from harness.records import why
from harness.workloads import open_shop


def node_with_pod(name, *, ready="True", node_metadata=None, **pod_options):
    node = api.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, **(node_metadata or {})}})
    api.patch(node, {"status": {"conditions": [{"type": "Ready", "status": ready}]}}, "status")
    return node, pretend_running(api.create(pod(name, spec={"nodeName": name}, **pod_options)))


def refusal(*command, **options):
    done = run(*command, check=False, **options)
    assert done.returncode != 0 and len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


def stuck_on(node_name):
    records = json.loads(ebb("stuck", "-o", "json"))
    return [each for each in records if each["spec"]["node"].get("name", "") == node_name]


def kubeconfig(path, server=None, **user):
    config = json.loads(kubectl("config", "view", "--raw", "--flatten", "-o", "json"))
    if server:
        config["clusters"][0]["cluster"].update(server)
    if user:
        config["users"][0]["user"] = user
    path.write_text(json.dumps(config))
    return f"--kubeconfig={path}"


def test_ebb_explains_a_cluster_where_nothing_is_installed():
    _, stranded = node_with_pod("bare", ready="Unknown")
    assert "is not being deleted" in refusal("ebb", "why", "pod/bare")
    kubectl("cordon", "bare")
    api.delete(stranded)
    record = why("pod/bare")
    assert (record["status"]["evidence"], causes(record)) == ("ApiOnly", ["NodeUnreachable"])
    assert "not safe" in ebb("why", "pod/bare") and "\x1b" not in ebb("why", "pod/bare")
    assert causes(why("node/bare")) == ["NodeUnreachable"]
    assert "NodeUnreachable" in ebb("stuck")
    assert "kubectl apply -f deploy/crds/" in run("ebb", "doctor", check=False).stdout


def test_a_watch_ends_with_a_pod_that_leaves_no_record():
    _, leaving = node_with_pod("unrecorded")
    api.delete(leaving)
    with process("ebb", "why", "pod/unrecorded", "--watch", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watch:
        assert b"has been terminating" in watch.stdout.readline()
        api.delete(leaving, grace=0)
        assert b"left no record" in watch.communicate(timeout=60)[1] and watch.returncode == 0


@pytest.mark.parametrize("program", [["ebb-controller"], ["ebb-agent", "--node-name=n"], ["ebb", "top"]])
def test_each_program_says_in_one_line_what_keeps_it_from_the_api(program, tmp_path):
    assert "kubectl apply -f deploy/crds/" in refusal(*program)
    nobody = kubeconfig(tmp_path / "a", token=api.token_for("default", "default"))
    assert "forbidden" in refusal(*program, nobody)
    assert "rejected the credentials" in refusal(*program, kubeconfig(tmp_path / "b", token="wrong"))
    assert "cannot reach" in refusal(*program, kubeconfig(tmp_path / "c", {"server": "https://127.0.0.1:1"}))
    assert "cannot trust" in refusal(*program, kubeconfig(tmp_path / "d", {"tls-server-name": "wrong.example"}))


def test_a_folder_of_plain_certificates_is_trusted(tmp_path):
    config = json.loads(kubectl("config", "view", "--raw", "--flatten", "-o", "json"))
    (tmp_path / "certs").mkdir()
    authority = config["clusters"][0]["cluster"].pop("certificate-authority-data")
    (tmp_path / "certs/lab.pem").write_bytes(base64.b64decode(authority))
    (tmp_path / "config").write_text(json.dumps(config))
    command = ["ebb", "stuck", f"--kubeconfig={tmp_path}/config"]
    assert "cannot trust" in refusal(*command)
    run("env", f"SSL_CERT_DIR=/nowhere:{tmp_path}/certs", *command)


def test_the_request_timeout_covers_a_silent_name_server(tmp_path):
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.53\noptions timeout:30 attempts:5\n")
    named = kubeconfig(tmp_path / "config", {"server": "https://api.lab.test"})
    script = f"mount --bind {tmp_path}/resolv.conf /etc/resolv.conf; timeout 60 ebb stuck --request-timeout=1s {named}"
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.53", 53))
        assert "no answer in 1" in refusal("unshare", "--mount", "sh", "-ec", script)


def test_an_exec_plugin_and_a_server_name_are_honoured(tmp_path):
    credential = {"status": {"clientCertificateData": (lab.LAB / "pki/admin.crt").read_text(),
                             "clientKeyData": (lab.LAB / "pki/admin.key").read_text()}}
    (tmp_path / "credential").write_text(json.dumps(credential))
    plugin = {"command": "cat", "args": [str(tmp_path / "credential")]}
    flag = kubeconfig(tmp_path / "config", {"tls-server-name": "kubernetes.default.svc"}, exec=plugin)
    assert "NodeUnreachable" in ebb("stuck", flag)


def test_a_proxy_in_the_environment_is_used_as_kubectl_uses_it():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{unused.getsockname()[1]}"
        config = json.loads(kubectl("config", "view", "-o", "json"))
        server = config["clusters"][0]["cluster"]["server"].removeprefix("https://")
        for variables in [{"ALL_PROXY": dead}, {"HTTPS_PROXY": dead}, {"HTTPS_PROXY": dead, "NO_PROXY": server}]:
            environment = {key: value for key, value in os.environ.items() if "proxy" not in key.lower()} | variables
            reached = [run(*command, "--request-timeout=2s", env=environment, check=False).returncode == 0
                       for command in (["kubectl", "get", "--raw=/version"], ["ebb", "stuck"])]
            assert reached[0] == reached[1], variables


def test_the_agent_says_what_its_machine_lacks():
    assert "no pod cgroups" in refusal("ebb-agent", "trace")
    assert "not a cgroup file system" in refusal("ebb-agent", "trace", "--cgroup-root=/run")
    hierarchy = "/sys/fs/cgroup" if Path("/sys/fs/cgroup/cgroup.procs").exists() else "/sys/fs/cgroup/memory"
    run("mkdir", f"{hierarchy}/kubepods")
    assert "CAP_BPF" in refusal("setpriv", "--bounding-set=-all", "--inh-caps=-all", "ebb-agent", "trace")
    without_btf = "mount -t tmpfs none /sys/kernel/btf && exec ebb-agent trace"
    assert "CONFIG_DEBUG_INFO_BTF" in refusal("unshare", "--mount", "sh", "-c", without_btf)


def test_unknown_subjects_are_refused():
    install_crds("crds")
    assert "there is no pod nope in default" in refusal("ebb", "why", "pod/nope")
    assert "\\x1b" in refusal("ebb", "why", "node/\x1b[2J")
    assert "not a kind that ebb knows" in refusal("ebb", "why", "service/web")
    assert run("ebb", "check", "node/nope", check=False).returncode == 2


def test_a_command_whose_output_cannot_be_written_fails(crds):
    _, leaving = node_with_pod("unprinted")
    api.delete(leaving)
    for command, status in [("top", 1), ("stuck -o json", 1), ("stale", 1), ("clean", 1), ("--help", 1), ("doctor", 2),
                            ("check node/unprinted", 2), ("why pod/unprinted -o html", 1), ("why pod/unprinted -w", 1)]:
        done = run("sh", "-c", f"exec ebb {command} >/dev/full", check=False, timeout=20)
        assert (command, done.returncode) == (command, status)
        assert done.stderr == "ebb: cannot write to standard output: No space left on device\n"
    assert "cannot write to standard output" in refusal("sh", "-c", "exec ebb top >&-")
    assert run("sh", "-c", "exec ebb top >/dev/full 2>&1", check=False).returncode == 1
    api.delete(leaving, grace=0)


def test_a_node_whose_agent_reports_is_not_unreachable(crds):
    node, leaving = node_with_pod("half-heard", ready="Unknown")
    api.patch(node, {"spec": {"unschedulable": True}})
    agent = tracer("half-heard", age=0)

    def verdicts():
        forecast = json.loads(run("ebb", "check", "node/half-heard", "-o", "json", check=False).stdout)
        return [forecast["pods"][0]["code"] == "NodeUnreachable",
                *("NodeUnreachable" in causes(why(f"{kind}/half-heard")) for kind in ("pod", "node")),
                any("NodeUnreachable" in causes(each) for each in stuck_on("half-heard"))]

    api.delete(leaving)
    assert verdicts() == [False] * 4
    api.patch(agent, {"status": {"heartbeatAt": ago(100)}})
    assert verdicts() == [True] * 4
    for each in (leaving, agent, node):
        api.delete(each, grace=0)


def test_stuck_reads_each_node_once(crds, proxy, tmp_path):
    node, first = node_with_pod("crowded", ready="Unknown")
    pods = [first, *(pretend_running(api.create(pod(f"crowded-{n}", spec={"nodeName": "crowded"}))) for n in range(4))]
    for each in pods:
        api.delete(each)
    assert ebb("stuck", f"--kubeconfig={proxy.route(Operator(tmp_path)).kubeconfig}").count("crowded-") == 4
    assert len(proxy.requests("GET", "/v1/nodes/crowded$")) == len(proxy.requests("GET", "/nodetracers/crowded$")) == 1
    for each in (*pods, node):
        api.delete(each, grace=0)


def test_a_pod_that_never_had_a_node_is_stuck_on_its_finalizer(crds):
    held = api.create(pod("unscheduled", metadata={"finalizers": ["a.b/c"]}, spec={"nodeSelector": {"no": "where"}}))
    assert "node/" not in refusal("ebb", "why", "pod/unscheduled")
    api.delete(held)
    [record] = wait_for(lambda: stuck_on(""), interval=0.5)
    assert (causes(record), record["status"]["processesAlive"]) == (["Finalizer"], False)
    assert ["default", "unscheduled", "-"] in [line.split()[:3] for line in ebb("stuck").splitlines()]
    answer = ebb("why", "pod/unscheduled")
    assert "never had a node" in answer and not any(word in answer for word in ("kubelet", "agent", "not safe"))
    api.patch(held, {"metadata": {"finalizers": None}})


def test_a_cordon_is_a_blocked_drain_only_after_an_eviction(crds):
    def guarded(name):
        """A cordoned Node with a pod that two budgets keep from eviction, and another pod."""
        node, kept = node_with_pod(name, metadata={"labels": {"app": "guarded"}})
        api.patch(node, {"spec": {"unschedulable": True}})
        return node, kept, pretend_running(api.create(pod(f"{name}-other", spec={"nodeName": name})))

    def blocked(name):
        return any("EvictionBlocked" in causes(each) for each in stuck_on(name))

    for name in ("first", "second"):
        kubectl("create", "pdb", name, "--selector=app=guarded", "--min-available=1")
    by_hand, drained = guarded("by-hand"), guarded("drained")
    with Controller() as controller:
        api.delete(by_hand[2], grace=0)
        api.evict(drained[2])
        api.delete(drained[2], grace=0)
        wait_for(lambda: api.get("NodeTeardown", f"{drained[0]['metadata']['uid']}-1"))
        controller.stop()
        controller.start()
        wait_for(lambda: blocked("drained"), interval=0.5)
        holds_for(1.5, lambda: not stuck_on("by-hand"), interval=0.5)
        assert "EvictionBlocked" not in causes(why("node/by-hand"))

        record = api.get("NodeTeardown", f"{drained[0]['metadata']['uid']}-1")
        api.delete(record)
        wait_for(lambda: blocked("drained") and api.get("NodeTeardown", record["metadata"]["name"]), interval=0.5)
        for each in (by_hand[1], drained[1], by_hand[0], drained[0]):
            api.delete(each, grace=0)
    kubectl("delete", "pdb", "--all")


def test_the_controller_stands_in_for_an_absent_agent_and_never_overrules_one(crds):
    _, forced = node_with_pod("forced")
    _, traced = node_with_pod("traced")
    api.create({"apiVersion": "ebbtrace.io/v1alpha1", "kind": "PodTeardown",
                "metadata": {"name": traced["metadata"]["uid"]},
                "spec": {"pod": {"namespace": "default", "name": "traced", "uid": traced["metadata"]["uid"]},
                         "node": {"name": "traced"}},
                "status": {"state": "InProgress", "evidence": "Kernel", "processesAlive": True,
                           "causes": [{"code": "OfALaterRelease"}]}})
    with Controller() as controller:
        api.delete(forced, grace=0)
        api.delete(traced, grace=0)
        made = record_of(forced)
        assert (made["status"]["evidence"], causes(made)) == ("ApiOnly", ["ForceDeletedAlive"])
        closed = record_of(traced)
        assert (closed["status"]["evidence"], causes(closed)) == ("Partial", ["OfALaterRelease"])
        assert "processesAlive" not in closed["status"]
        assert closed["metadata"]["labels"]["ebbtrace.io/state"] == "Complete"
        wait_for(lambda: forced["metadata"]["uid"] in controller.log(), "the record's line in the log")


def test_an_episode_survives_its_controller_and_daemons_hold_no_phase_open(crds):
    node, leaving = node_with_pod("scaled", node_metadata={"finalizers": ["example.com/terminate"]})
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "d", "controller": True}
    api.create(pod("daemon", spec={"nodeName": "scaled"},
                   metadata={"ownerReferences": [owner], "finalizers": ["a.b/c"]}))
    with Controller() as controller:
        api.patch(node, {"spec": {"taints": [{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]}})
        api.delete(leaving)
        started = wait_for(lambda: [each for each in api.list("NodeTeardown")
                                    if each["spec"]["node"]["name"] == "scaled"])
        controller.kill()
        controller.start()
        api.delete(leaving, grace=0)
        wait_for(lambda: why("node/scaled")["status"].get("outcome") == "Emptied")
        api.delete(node)
        wait_for(lambda: "Finalizer" in causes(why("node/scaled")))
        api.patch(node, {"metadata": {"finalizers": None}})
        wait_for(lambda: why("node/scaled")["status"].get("outcome") == "Deleted")
    record = why("node/scaled")
    assert record["metadata"]["uid"] == started[0]["metadata"]["uid"]
    assert record["status"]["trigger"] == "ToBeDeletedByClusterAutoscaler"
    assert list(phases(record)) == ["Drain", "Removal"]
    assert [each["name"] for each in record["status"]["pods"]] == ["scaled"]
    api.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "scaled"}})
    assert "an earlier Node of that name" in ebb("why", "node/scaled")


@pytest.fixture(scope="module")
def shop():
    open_shop()


@pytest.mark.parametrize("kind", ["podteardown", "nodeteardown", "nodetracer", "containerrestart", "workloadhistory"])
def test_the_definitions_keep_every_stored_field(crds, shop, kind):
    files = sorted(lab.REPO.glob(f"tests/formats/*/{kind}.json"))
    assert files
    for stored in files:
        kept = json.loads(kubectl("create", "--dry-run=server", "--validate=strict", "-o", "json", "-f", stored))
        original = json.loads(stored.read_text())
        assert (kept["spec"], kept["status"]) == (original["spec"], original["status"]), stored


def test_the_doctor_names_the_fields_that_an_older_definition_drops(crds):
    wait_for(lambda: doctor("definitions") == ["Ok: ebbtrace.io/v1alpha1"])
    status = "/spec/versions/0/schema/openAPIV3Schema/properties/status"
    kubectl("patch", "crd", "podteardowns.ebbtrace.io", "--type=json",
            "--patch", json.dumps([{"op": "remove", "path": f"{status}/properties/mayStart"}]))
    try:
        warning, = wait_for(lambda: doctor("definitions")[1:])
        assert warning.startswith("Warning: ") and "drop PodTeardown.status.mayStart;" in warning
    finally:
        install_crds("crds")


def test_finished_records_expire_and_open_ones_do_not(crds):
    with Controller("--keep-records=0"):
        wait_for(lambda: {each["status"]["state"] for each in api.list("PodTeardown")} == {"InProgress"})
