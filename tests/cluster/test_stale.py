"""`ebb stale` and `ebb clean`. The cluster's own cleaners are paused, so whatever goes, we deleted."""

import json
import re
import shlex
import subprocess

import pytest

from harness import (NODE, Agent, api, component, ebb, install_crds, kubectl, pod, record_of, run, start_pods,
                     wait_for, workload)
from harness.lab import cni_plugin
from harness.leftovers import (DEFINITIONS, DELETED_KINDS, HOSTNAME, LEASES, WIDGET_RULE, Operator, ago, csi_node,
                               define, intact, lease, litter, make, node, owned_by, surviving, tidy, tracer)
from harness.proxy import Proxy


@pytest.fixture(scope="module", autouse=True)
def stalled_collector():
    with component("kube-controller-manager").paused():
        yield


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    tidy()


@pytest.fixture(scope="module")
def kinds():
    install_crds("crds")
    define(*DEFINITIONS)


@pytest.fixture
def proxied(tmp_path):
    """A proxy, and the command line of an `ebb` behind it."""
    with Proxy() as proxy:
        yield proxy, ["ebb", f"--kubeconfig={proxy.route(Operator(tmp_path)).kubeconfig}"]


@pytest.fixture
def rules(tmp_path):
    def flag(text):
        (tmp_path / "rules.yaml").write_text(text)
        return "--cleanup-rules=rules.yaml"
    return flag


def stale(*flags):
    return {(each["kind"], each["name"]): each for each in json.loads(ebb("stale", "-o", "json", *flags))}


def plan(*flags):
    return json.loads(ebb("clean", "-o", "json", *flags))


def volume(name, key, value, claim=None):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "local": {"path": "/mnt/disk"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    if claim:
        spec["claimRef"] = {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}
    return make("PersistentVolume", name, spec=spec)


def claim(name):
    return make("PersistentVolumeClaim", name,
                spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})


def pod_on(node_name, name):
    return make("Pod", name, spec=pod(name, spec={"nodeName": node_name})["spec"])


def fall_silent(name):
    status = {"conditions": [{"type": "Ready", "status": "Unknown"}]}
    api.patch(api.get("Node", name), {"status": status}, "status")


def test_it_works_with_nothing_installed():
    assert not api.list("CustomResourceDefinition")
    assert ebb("stale") == "Nothing is stale.\n"
    left = lease("gone")
    assert stale() == {("Lease", "gone"): {
        "kind": "Lease", "namespace": LEASES, "name": "gone", "node": "gone", "action": "Delete",
        "reason": "The Node given by its name is gone. It is normally removed by the garbage collector."}}
    ebb("clean", "--apply")
    assert not surviving(left)


def test_only_bookkeeping_is_deleted_and_never_a_volume_or_pod(kinds):
    node("alive")
    used, left, data = litter("alive"), litter("gone"), claim("data")
    attachment = {"attacher": "disk.example.com", "nodeName": "gone", "source": {"persistentVolumeName": "disk"}}
    reported = [data, volume("disk", HOSTNAME, "gone", data), make("VolumeAttachment", "csi-1f0c", spec=attachment),
                make("CiliumNode", "gone"), make("BlockAffinity", "gone-10-0-3-0-26", spec={"node": "gone"}),
                pod_on("gone", "db-0")]
    elsewhere = make("Lease", "gone", {"namespace": "kube-system"})

    found = stale().values()
    assert {each["node"] for each in found} == {"gone"}
    assert sorted((each["kind"], each["action"]) for each in found) == sorted(
        [*((kind, "Delete") for kind in DELETED_KINDS), *((obj["kind"], "Report") for obj in reported)])
    assert "Found 12 stale; `ebb clean` would delete 6." in ebb("stale")
    assert "To delete 6 objects" in ebb("clean")
    assert intact(*left)

    assert "Deleted 6 objects" in ebb("clean", "--apply")
    assert not surviving(*left)
    assert intact(*used, *reported, elsewhere)


def test_kubectl_apply_restores_what_was_deleted(kinds, rules):
    former = node("gone")
    spec = {"node": "gone", "text": "no\n\u2028 \x1b é", "on": "1e5", "big": 2**53 + 1}
    left = [lease("gone", ownerReferences=owned_by(former)), csi_node("gone"), make("Widget", "w" * 253, spec=spec)]
    api.delete(former)
    ebb("clean", "--apply", "--backup-dir=saved", rules(WIDGET_RULE))
    assert not surviving(*left)

    kubectl("apply", "-f", "saved")
    for obj in left:
        restored = api.get(obj["kind"], obj["metadata"]["name"], obj["metadata"].get("namespace"))
        assert restored["spec"] == obj["spec"]
        assert "ownerReferences" not in restored["metadata"]


def test_nothing_is_deleted_that_could_not_be_saved(tmp_path):
    left = lease("gone")
    (tmp_path / "file").touch()
    done = run("ebb", "clean", "--apply", "--backup-dir=file/saved", check=False)
    assert done.returncode == 1 and "cannot create file/saved" in done.stderr
    assert intact(left)


def test_a_hostname_is_not_a_nodes_name(kinds, rules):
    node("ip-10-0-0-7.internal", hostname="ip-10-0-0-7")
    volume("in-use", HOSTNAME, "ip-10-0-0-7")
    volume("zonal", "topology.kubernetes.io/zone", "an-empty-zone")
    volume("lost", HOSTNAME, "ip-10-0-0-8")
    make("Widget", "by-host", spec={"node": "ip-10-0-0-7"})
    assert set(stale(rules(WIDGET_RULE))) == {("PersistentVolume", "lost")}


@pytest.mark.parametrize("status", [403, 404, 429, 500, "time-out"])
def test_a_failed_read_of_the_node_deletes_nothing(proxied, status):
    proxy, command = proxied
    left = lease("gone")
    read = ("GET", "/api/v1/nodes/gone$")
    with proxy.hanging(*read) if status == "time-out" else proxy.answering(status, *read) as fault:
        done = run(*command, "clean", "--apply", "--request-timeout=5s", check=False)
    assert fault.hits and done.returncode == 1 and "reading Node gone" in done.stderr
    assert intact(left) and not proxy.requests("DELETE")


def test_a_failed_or_partial_list_is_not_an_empty_one(proxied):
    proxy, command = proxied
    lease("gone")
    for fault in (proxy.answering(500, path=r"/nodes\?"), proxy.cutting(200, path=r"/nodes\?"),
                  proxy.answering(403, path="/nodetracers"), proxy.answering(403, path="/csinodes")):
        with fault:
            assert run(*command, "clean", "--apply", check=False).returncode == 1
    assert not proxy.requests("DELETE")

    with proxy.answering(403, path="/csinodes"):
        done = run(*command, "stale", check=False)
    assert done.returncode == 1 and "cannot list CSINode" in done.stderr and f"{LEASES}/gone" in done.stdout


def test_a_namesake_of_another_kind_or_uid_is_not_the_thing_meant(kinds):
    alive = node("alive")
    false_owner = {**owned_by(alive)[0], "apiVersion": "example.com/v1", "name": "gone"}
    lease("alive", ownerReferences=[false_owner])
    former = claim("data")
    volume("released", HOSTNAME, "gone", former)
    api.patch(api.delete(former), {"metadata": {"finalizers": None}})
    claim("data")
    assert set(stale()) == {("PersistentVolume", "released")}


def test_an_old_owner_does_not_prove_disuse():
    former = node("reused")
    inherited = csi_node("reused", ownerReferences=owned_by(former))
    api.delete(former)
    assert stale()["CSINode", "reused"]["action"] == "Delete"
    node("reused")
    assert ebb("clean", "--apply") == "Nothing deleted.\n"
    assert intact(inherited)


@pytest.mark.parametrize("held, change", [
    ("DELETE", "adopted"), ("DELETE", "replaced"), ("GET", "only the Node returns"),
])
def test_what_a_new_node_takes_over_at_the_last_moment_stays(proxied, tmp_path, held, change):
    proxy, command = proxied
    obj = csi_node("reused")
    with proxy.hanging(held, "/csinodes/reused$" if held == "DELETE" else "/v1/nodes/reused$") as fault:
        cleaning = subprocess.Popen([*command, "clean", "--apply"], stdout=subprocess.PIPE, text=True)
        wait_for(lambda: fault.hits)
        new = node("reused")
        if change == "adopted":
            api.patch(obj, {"metadata": {"ownerReferences": owned_by(new)}})
        elif change == "replaced":
            api.delete(obj)
            obj = csi_node("reused")
    assert "left CSINode/reused" in cleaning.communicate(timeout=60)[0]
    assert intact(obj)
    assert not list(tmp_path.glob("ebb-clean-*/*"))


def test_an_object_that_names_the_wrong_node_is_kept_by_its_owner(kinds, rules):
    owner = node("alive")
    misnamed = make("Widget", "misnamed", {"ownerReferences": owned_by(owner)}, spec={"node": "gone"})
    unnamed, left = make("Widget", "unnamed", spec={}), make("Widget", "left", spec={"node": "gone"})
    ebb("clean", "--apply", rules(WIDGET_RULE))
    assert surviving(misnamed, unnamed, left) == [misnamed, unnamed]


def test_an_id_of_another_format_is_only_reported(kinds, rules):
    widget = make("Widget", "by-id", spec={"node": "aws:///eu-west-1a/i-0abc\x1b[2J"})
    assert "No Node could have the name" in stale(rules(WIDGET_RULE))["Widget", "by-id"]["reason"]
    assert "\x1b" not in ebb("stale", rules(WIDGET_RULE))
    ebb("clean", "--apply", rules(WIDGET_RULE))
    assert intact(widget)


def test_the_brake_needs_the_hash_of_the_very_plan():
    left = [lease(f"gone-{i}") for i in range(20)]
    earlier = plan()
    assert earlier["brake"] is None
    left.append(lease("gone-20"))
    assert re.fullmatch("21 of 2[12] Lease objects look stale", plan()["brake"])

    for flags in ([], ["--confirm", earlier["hash"]]):
        done = run("ebb", "clean", "--apply", *flags, check=False)
        assert done.returncode == 1 and "nothing deleted" in done.stderr
    assert intact(*left)
    ebb("clean", "--apply", "--confirm", re.search(r"--confirm (\w+)", ebb("clean"))[1])
    assert not surviving(*left)


def test_a_node_that_is_still_heard_from_keeps_its_objects(kinds):
    slow_clock = lease("slow-clock", age=7200, seconds=300)
    tracer("traced", age=0)
    tracer("dead", age=3600)
    kept = [lease("leased", age=0, seconds=300), csi_node("leased"), csi_node("traced"), csi_node("slow-clock")]
    left = csi_node("dead")
    wait_for(lambda: api.patch(slow_clock, {"spec": {"renewTime": ago(7200)}})["metadata"]["managedFields"][-1]["time"]
             > slow_clock["metadata"]["creationTimestamp"])

    assert "its NodeTracer is still being renewed" in stale()["CSINode", "traced"]["reason"]
    ebb("clean", "--apply")
    assert intact(*kept, slow_clock) and not surviving(left)


def test_a_finalizer_is_never_stripped():
    held = csi_node("gone", finalizers=["example.com/hold"])
    assert "stays until the finalizer example.com/hold" in ebb("clean", "--apply")
    assert stale()["CSINode", "gone"]["action"] == "Report"
    ebb("clean", "--apply")
    assert api.refresh(held)["metadata"]["finalizers"] == ["example.com/hold"]


def test_rules_find_the_node_by_name_label_or_field(kinds, rules):
    flag = rules(WIDGET_RULE + """
- {group: other.example.com, kind: gadgets, node: name}
- {apiVersion: v1, kind: ConfigMap, node: {label: example.com/node}, action: Delete}
- {group: cilium.io, kind: CiliumNode, node: name, action: Delete}
- {group: absent.example.com, kind: Thing, node: name, action: Delete}
""")
    labelled = make("ConfigMap", "settings", {"namespace": "kube-public", "labels": {"example.com/node": "gone"}})
    left = [make("Widget", "widget", spec={"node": "gone"}), make("CiliumNode", "gone")]
    kept = [make("Gadget", "gone"), make("ConfigMap", "gone")]
    assert stale(flag)["Gadget", "gone"]["action"] == "Report"

    ebb("clean", "--apply", "-n", "kube-public", flag)
    assert surviving(labelled, *left) == left
    assert "rules.yaml: line 11: the cluster has no Thing" in run("ebb", "clean", "--apply", flag).stderr
    assert intact(*kept) and not surviving(*left)


@pytest.mark.parametrize("rule, reason", [
    ("{group: core, kind: pods, node: name, action: Delete}", "may only report"),
    ("{group: coordination.k8s.io, kind: Lease, node: name, action: Delete}", "needs a namespace"),
    ("{group: storage.k8s.io, kind: CSINode, namespace: default, node: name}", "has no namespace"),
    ("{group: core, kind: NodeMetric, node: name}", "the core group has no NodeMetric"),
])
def test_a_wrong_rule_is_refused_with_its_line(rules, rule, reason):
    done = run("ebb", "stale", rules(f"rules:\n\n- {rule}\n"), check=False)
    assert done.returncode == 1 and re.fullmatch(f"ebb: rules.yaml: line 3: .*{reason}.*\n", done.stderr)


def test_a_pod_with_no_word_from_its_kernel_gets_no_command(kinds):
    node("dead")
    fall_silent("dead")
    node("alive")
    for name in ("dead", "alive", "gone"):
        pod_on(name, f"on-{name}")
    found = stale()
    assert set(found) == {("Pod", "on-dead"), ("Pod", "on-gone")}
    assert all("no command is safe" in each["reason"] and "kubectl" not in each["reason"] for each in found.values())


def test_the_kernels_word_makes_a_command_safe_and_its_strays_are_shown(kinds):
    # The plugin keeps a pod's object in the API after its processes have gone.
    with Agent(), cni_plugin("stuck", '[ "$CNI_COMMAND" != DEL ] || exit 1'):
        # Without a token it has no mounted volume, which would make a forced delete unsafe.
        exiting, running = start_pods(pod("exiting", spec={"automountServiceAccountToken": False}),
                                      pod("running", workload("never-exit"), grace=300))
        for each in (exiting, running):
            api.delete(each)
        for each, alive in ((exiting, False), (running, True)):
            wait_for(lambda: record_of(each, None)["status"].get("processesAlive") is alive, timeout=60)
        wait_for(lambda: record_of(exiting, None)["status"].get("mountedVolumes") == [])
        with component("kubelet").paused():
            fall_silent(NODE)
            cgroup = {"podUid": "1f0c", "path": "/kubepods/pod1f0c", "since": ago(600)}
            tracer("other", 0, orphanCgroups=[{**cgroup, "populated": True}], heldCgroups=[cgroup])

            found = stale()
            assert "last saw its processes alive" in found["Pod", "running"]["reason"]
            assert "kubectl" not in found["Pod", "running"]["reason"]
            assert "processes still run" in found["OrphanCgroup", cgroup["path"]]["reason"]
            assert found["HeldCgroup", cgroup["path"]]["node"] == "other"

            command = shlex.split(found["Pod", "exiting"]["reason"].split("Safe to run: ")[1])
            run(*command)
            assert surviving(exiting, running) == [running]
            replacement = pod_on("elsewhere", "exiting")
            run(*command)
            assert intact(replacement)
