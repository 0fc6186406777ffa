# lab: --no-kubelet
"""Quota accounting and admission, against the real API server and scheduler. No pod here ever runs."""

import contextlib
import re
import signal

import pytest
import yaml

from harness import Controller, api, holds_for, install_crds, pod, run, wait_for
from harness.colocation import NAMESPACE, bare_node, define, existing, seconds_ago, undefine, warnings_about
from harness.quotas import GATE, PREFIX, Tenant, bound, explain, explanation, gated, reported, why_waiting

KINDS = ["ElasticQuota"]
POD_WATCH = r"^/api/v1/pods\?"
QUOTA_WATCH = r"/elasticquotas\?.*watch=true"
A_WHILE = 0.5


@pytest.fixture(scope="module", autouse=True)
def cluster():
    install_crds("crds")
    define("ours", KINDS)
    api.create(bare_node("large"))
    api.create({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"},
                "value": 9})


@pytest.fixture
def tenant():
    with Tenant() as made:
        yield made


def quota_controller(*flags):
    return Controller(*flags, enable=["quota"])


def writes(proxy):
    return [request for request in proxy.requests() if request.method != "GET" and "/leases" not in request.path]


@pytest.mark.parametrize("whose", [pytest.param("koordinator", marks=pytest.mark.outside), "ours"])
def test_borrowing_is_written_back_and_then_nothing_is(whose, proxy):
    define(whose, KINDS)
    with Tenant() as tenant, proxy.route(quota_controller()):
        quotas = [tenant.quota("20", high, name) for name, high in (("a", "100"), ("b", "60"), ("c", "100"))]
        small = tenant.pod("a", "5", quota="a")
        large = tenant.pod("b", "80", quota="b", schedulingGates=[{"name": "x"}])
        tenant.pod("c", "70", quota="c", schedulingGates=[{"name": "x"}])
        waiting = tenant.pod("waiting", "1", quota="b")
        wait_for(lambda: [reported(quota, "used", "request", "child-request", "runtime") for quota in quotas] == [
            ["5", "5", "5", "5"], ["0", "81", "81", "40625m"], ["0", "70", "70", "54375m"]])
        assert bound(small) and gated(waiting) and wait_for(lambda: why_waiting(waiting)) and not why_waiting(large)
        settled = len(writes(proxy))
        holds_for(1.5, lambda: len(writes(proxy)) == settled)


def test_pods_are_admitted_by_priority_and_keep_their_other_gates(tenant):
    other = {"name": "example.com/other"}
    tenant.quota("1", "2")
    first, second = tenant.pod("first", "1"), tenant.pod("second", "1")
    urgent = tenant.pod("urgent", "1", priorityClassName="high", schedulingGates=[other, GATE])
    with quota_controller():
        wait_for(lambda: bound(first) and not gated(urgent))
        assert api.refresh(urgent)["spec"]["schedulingGates"] == [other]
        holds_for(A_WHILE, lambda: gated(second))

        why = explanation(second)
        assert (why["quota"], why["reason"], why["position"]) == (tenant.name, "OverRuntime", 1)
        assert why["shortfalls"] == [{"resource": "cpu", "asked": "1", "held": "2", "limit": "2"}]
        assert yaml.safe_load(explain(second, "-o", "yaml")) == why
        assert "cpu: 1 asked + 2 held > 2" in explain(second)
        assert "does not wait for quota" in explain(first)

        api.patch(first, {"status": {"phase": "Succeeded"}}, "status")
        wait_for(lambda: bound(second))


def test_a_tree_shares_a_pool_that_follows_the_nodes(tenant):
    top = tenant.quota("0", "500", "top", labels={"is-parent": "true"})
    child = tenant.quota("0", "500", "child", labels={"parent": "top"},
                         annotations={"namespaces": f'["{tenant.name}"]'})
    orphan = tenant.quota("1", "1", "orphan", labels={"parent": "typo"})
    lost, vast = tenant.pod("lost", "1", quota="orphan"), tenant.pod("vast", "300")
    with quota_controller():
        with existing(bare_node("passing")):
            wait_for(lambda: reported(child, "runtime") == ["200"])
        wait_for(lambda: reported(child, "runtime") + reported(top, "child-request") == ["100", "300"])
        assert wait_for(lambda: warnings_about(orphan)) == [
            "InvalidQuota: it admits nothing: its parent typo does not exist"]
        assert gated(lost) and gated(vast)


@pytest.mark.parametrize("limit", ["100", "500"], ids=["over-max", "over-the-cluster"])
def test_a_pod_that_cannot_be_admitted_takes_nothing_from_a_sibling(tenant, limit):
    stuck, busy = tenant.quota("0", limit, "stuck"), tenant.quota("0", "100", "busy")
    huge = tenant.pod("huge", "101", quota="stuck")
    pods = [tenant.pod(name, "50", quota="busy") for name in "ab"]
    with quota_controller():
        wait_for(lambda: reported(stuck, "request", "runtime") + reported(busy, "runtime") == ["101", "0", "100"])
        wait_for(lambda: not any(map(gated, pods)))
        assert gated(huge)


def test_a_non_preemptible_pod_is_limited_only_by_the_resources_in_min(tenant):
    quota = api.patch(tenant.quota("2", "2"), {"spec": {"max": {"memory": "1Gi"}}})

    def firm(name):
        return tenant.own(pod(name, namespace=tenant.name, metadata={"labels": {PREFIX + "preemptible": "false"}},
                              spec={"schedulingGates": [GATE]}, resources={"requests": {"cpu": "1", "memory": "1Mi"}}))

    first = firm("first")
    with quota_controller():
        wait_for(lambda: not gated(first))
    api.patch(quota, {"spec": {"min": {"memory": "0"}}})
    assert explanation(firm("second"))["reason"] == "OverMin"


def test_each_waiting_pod_gets_one_event_that_says_why_and_names_a_command_that_works(tenant, proxy):
    quota = tenant.quota("1", "2")
    fits, huge, head, behind = (tenant.pod(*each) for each in (("a", "1"), ("b", "3"), ("c", "2"), ("d", "1")))
    with proxy.route(quota_controller()) as controller:
        wait_for(lambda: bound(fits) and all(map(why_waiting, (huge, head, behind))))
        for each, words in ((huge, "more than the quota's max"), (head, "cpu: 2 asked + 1 held > 2"),
                            (behind, f"behind {tenant.name}/c")):
            note, = why_waiting(each)
            assert words in note and f"quota {tenant.name}" in note
            assert "waits for quota" in run(*re.search("`(ebb explain .*)`", note)[1].split()).stdout

        # Other amounts are no new reason, and a new leader repeats nothing.
        api.patch(quota, {"spec": {"max": {"cpu": "2500m"}}})
        wait_for(lambda: reported(quota, "runtime") == ["2500m"])
        assert len(proxy.requests("POST", f"/namespaces/{tenant.name}/events")) == 3
        controller.stop()
        controller.start()
        wait_for(lambda: [each.status for each in proxy.requests("POST", f"/namespaces/{tenant.name}/events")]
                 == [201] * 3 + [409] * 3)
    assert not why_waiting(fits)


def test_a_pod_whose_gate_cannot_be_removed_gets_an_event(tenant, proxy):
    refused = tenant.pod("refused", "1")
    with proxy.answering(403, "PATCH", "/pods/"), proxy.route(quota_controller()):
        note, = wait_for(lambda: why_waiting(refused))
    assert "the proxy answers 403" in note and "ebb explain pod/refused" in note


def test_immediate_releases_as_deletion_starts_and_only_once(tenant):
    quota = tenant.quota("10", "40")
    early, leaving, _ = (tenant.pod(name, "10", nodeName="large", schedulingGates=[]) for name in "abc")
    api.delete(early)
    with quota_controller("--quota-release=immediate"):
        assert wait_for(lambda: all(figures := reported(quota, "request", "used")) and figures) == ["20", "20"]
        api.delete(leaving)
        wait_for(lambda: reported(quota, "request", "used") == ["10", "10"])
        api.delete(early, grace=0)
        api.delete(leaving, grace=0)
        tenant.pod("marker", "1")
        wait_for(lambda: reported(quota, "request", "used") == ["11", "11"])


def test_grace_releases_a_silent_pod_by_a_timer(tenant):
    tenant.quota("1", "1")
    silent = tenant.pod("silent", "1", nodeName="large", schedulingGates=[])
    waiting = tenant.pod("waiting", "1")
    with quota_controller("--quota-release=grace"):
        deadline = api.delete(silent, grace=2)["metadata"]["deletionTimestamp"]
        wait_for(lambda: not gated(waiting))
        assert seconds_ago(0) >= deadline and api.refresh(silent)


@pytest.mark.full
def test_exited_does_not_take_the_pod_collectors_word(tenant):
    """The test plays the agent, since a real node's processes do not outlast the collector's 40 s."""
    ours = {"apiVersion": "ebbtrace.io/v1alpha1"}
    node = api.create(bare_node("doomed"))
    tracer = tenant.own({**ours, "kind": "NodeTracer", "metadata": {"name": "doomed"},
                         "spec": {"node": {"name": "doomed"}}})
    tenant.quota("1", "1")
    orphan, waiting = tenant.pod("orphan", "1", nodeName="doomed", schedulingGates=[]), tenant.pod("waiting", "1")
    uid = orphan["metadata"]["uid"]
    with quota_controller():
        api.delete(node)
        wait_for(lambda: api.patch(tracer, {"status": {"heartbeatAt": seconds_ago(0)}}) and not api.refresh(orphan),
                 timeout=180, interval=1)
        holds_for(2, lambda: gated(waiting))
        api.create({**ours, "kind": "PodTeardown", "metadata": {"name": uid},
                    "spec": {"pod": {"namespace": tenant.name, "name": "orphan", "uid": uid},
                             "node": {"name": "doomed"}},
                    "status": {"state": "InProgress", "evidence": "Kernel", "processesAlive": False,
                               "mayStart": False}})
        wait_for(lambda: bound(waiting))


def test_a_pod_does_not_slip_past_a_quota_that_the_watch_has_yet_to_show(tenant, proxy):
    with proxy.route(quota_controller()):
        free = tenant.pod("free", "1", quota="no-such-quota")
        wait_for(lambda: bound(free))
        with proxy.silent("GET", QUOTA_WATCH):
            tenant.quota("1", "1")
            greedy = tenant.pod("greedy", "2")
            holds_for(A_WHILE, lambda: gated(greedy))
        holds_for(A_WHILE, lambda: gated(greedy))


def test_it_stands_down_while_koord_scheduler_renews_its_lease(tenant):
    api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}})
    lease = tenant.own({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
                        "metadata": {"name": "koord-scheduler", "namespace": NAMESPACE},
                        "spec": {"holderIdentity": "koord-scheduler-0", "leaseDurationSeconds": 600,
                                 "renewTime": seconds_ago(0).replace("Z", ".000000Z")}})
    quota, waiting = tenant.quota("1", "1"), tenant.pod("waiting", "1")
    with quota_controller() as controller:
        wait_for(lambda: "standing down" in controller.log())
        assert explanation(waiting)["reason"] == "StandingDown"
        assert "koord-scheduler is active" in wait_for(lambda: why_waiting(waiting))[0]
        holds_for(A_WHILE, lambda: gated(waiting) and api.refresh(quota) == quota)
        api.patch(lease, {"spec": {"leaseDurationSeconds": 1}})
        wait_for(lambda: bound(waiting))


def test_without_its_definition_it_waits_for_one(tenant):
    undefine(KINDS)
    waiting = tenant.pod("waiting", "1")
    with quota_controller() as controller:
        wait_for(lambda: "the cluster has no elasticquotas" in controller.log())
        refusal = run("ebb", "explain", "pod/waiting", "-n", tenant.name, check=False)
        assert refusal.returncode == 1 and "the cluster has no elasticquotas" in refusal.stderr
        assert gated(waiting) and "ElasticQuota CRD is not installed" in wait_for(lambda: why_waiting(waiting))[0]
        define("ours", KINDS)
        wait_for(lambda: bound(waiting))


def test_requeue_leaves_pods_alone_on_this_version(tenant, proxy):
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    stuck = tenant.pod("stuck", "1", schedulingGates=[], topologySpreadConstraints=[spread])
    wait_for(lambda: api.refresh(stuck)["status"].get("conditions"))
    with proxy.route(Controller(enable=["requeue"])) as controller:
        api.delete(api.create(bare_node("passing")))
        wait_for(lambda: "nothing to do" in controller.log())
    assert not proxy.requests("PATCH", "/pods/")


def has_claim(quota):
    return "ebbtrace.io/quota-claims" in api.refresh(quota)["metadata"].get("annotations", {})


@contextlib.contextmanager
def held_up_at(write, proxy, tenant, quota):
    """Has the leader begin to admit a pod. That one of its three writes arrives only when the block ends."""
    mark = {"probe": b"quota-probe", "claim": b"quota-claims", "gate": b"schedulingGates"}[write]
    # The probe comes before the gate's removal, and is also a patch of the pod.
    only = (lambda request: mark in request.body) if write == "gate" else None
    with proxy.hanging("PATCH", "/elasticquotas/" if write == "claim" else "/pods/", only) as held:
        chosen = tenant.pod("chosen", "1")
        request = wait_for(lambda: next((hit for hit in held.hits if mark in hit.body), None))
        assert has_claim(quota) == (write == "gate")
        yield chosen
    wait_for(lambda: request.status)
    assert request.status == 409 or write == "probe", "a stale write was accepted"


@pytest.mark.parametrize("write, blow", [
    ("claim", "killed"),
    ("gate", "killed"),
    *(pytest.param(*case, marks=pytest.mark.full)
      for case in [("probe", "killed"), ("claim", "frozen"), ("gate", "frozen")]),
])
def test_a_leader_struck_in_mid_admission_causes_no_second_one(write, blow, tenant, proxy):
    quota = tenant.quota("1", "1")
    with proxy.route(quota_controller()) as leader, quota_controller() as standby:
        wait_for(lambda: reported(quota, "used") == ["0"])
        with held_up_at(write, proxy, tenant, quota) as chosen:
            leader.process.send_signal(signal.SIGSTOP)
            urgent = tenant.pod("urgent", "1", priorityClassName="high")
            if blow == "killed":
                leader.kill()
            # A claim that was written stands, and the successor sees it through.
            winner, loser = (chosen, urgent) if write == "gate" else (urgent, chosen)
            wait_for(lambda: bound(winner), timeout=60)
            leader.process.send_signal(signal.SIGCONT)
        if blow == "frozen":
            wait_for(lambda: "lost the lease" in leader.log())
        assert "leading" in standby.log()
        holds_for(A_WHILE, lambda: gated(loser))


def test_a_successor_whose_pod_watch_is_behind_waits_for_it(tenant, proxy):
    quota = tenant.quota("0", "0")
    modest = tenant.pod("modest", "1")
    with quota_controller() as leader, proxy.route(quota_controller()) as standby:
        with proxy.silent("GET", POD_WATCH):
            urgent = tenant.pod("urgent", "1", priorityClassName="high")
            wait_for(lambda: reported(quota, "request") == ["2"])
            api.patch(quota, {"spec": {"max": {"cpu": "1"}}})
            wait_for(lambda: bound(urgent))
            leader.stop()
            holder = api.get("Lease", "ebb-controller", "ebb-system")["spec"].get("holderIdentity", "")
            assert not holder.endswith(f"_{leader.process.pid}"), "a clean stop gives up the lease"
            wait_for(lambda: "leading" in standby.log() and proxy.requests("PATCH", "/pods/modest"))
            holds_for(A_WHILE, lambda: gated(modest))
        holds_for(A_WHILE, lambda: gated(modest))
        api.delete(urgent, grace=0)
        wait_for(lambda: bound(modest))
