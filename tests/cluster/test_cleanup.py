# lab: --no-kubelet
"""`ebb-controller --enable=cleanup`. The cluster's own cleaners are paused, so whatever goes, we deleted."""

import contextlib
import json
import random
import re
import time

import pytest

from harness import (Controller, agents, api, component, ebb, holds_for, install_crds, lab, run, wait_for,
                     wait_until_gone)
from harness.leftovers import (DELETED_KINDS, LEASES, WIDGET_RULE, ago, csi_node, define, in_parallel, intact, lease,
                               litter, make, node, owned_by, tidy, tracer)

METRICS_PORT = 9465
NODE_WATCH = r"/v1/nodes\?.*watch"


@pytest.fixture(scope="module", autouse=True)
def cluster():
    install_crds("crds")
    define(*DELETED_KINDS[2:])
    with component("kube-controller-manager").paused():
        yield


@pytest.fixture(autouse=True)
def bystander(tmp_path, monkeypatch):
    """A Node that stays, so that the cluster has one."""
    monkeypatch.chdir(tmp_path)
    yield node("bystander")
    tidy()


def cleaner(*flags, quarantine="0s"):
    listen = f"--listen=127.0.0.1:{METRICS_PORT}"
    return Controller(f"--cleanup-quarantine={quarantine}", listen, *flags, enable=["cleanup"])


def metric(name):
    """A missing one must not pass for zero."""
    assert re.search(rf"^{name}[ {{]", lab.scrape(METRICS_PORT), re.MULTILINE), f"no metric {name}"
    return agents.metric(name, METRICS_PORT)


def lose_a_node(name):
    """Returns once the controller has cleaned up after it, and so has dealt with what came before."""
    doomed, left = node(name), csi_node(name)
    api.delete(doomed)
    wait_until_gone(left)


def count_of(kind):
    return len(api.list(kind, LEASES if kind == "Lease" else None))


def test_a_deleted_nodes_objects_go_after_the_quarantine_and_leave_a_trail(proxy):
    doomed, left, used = node("doomed"), litter("doomed"), litter("bystander")
    with proxy.route(cleaner(quarantine="2s")) as controller:
        deleted_at = time.monotonic()
        api.delete(doomed)
        wait_until_gone(*left)
        assert min(request.at for request in proxy.requests("DELETE")) - deleted_at >= 2
        assert intact(*used)

        wait_for(lambda: metric("ebb_cleanup_deleted_total") == len(left))
        wait_for(lambda: {obj["metadata"]["uid"] for obj in left} == {
            event["involvedObject"]["uid"] for event in api.list("Event", fieldSelector="reason=StaleObjectDeleted")})
        for obj in left:
            assert re.search(f"deleted {obj['kind']}/.*{obj['metadata']['uid']}.*Node doomed, whose deletion was "
                             "watched.*a live read found no such Node", controller.log())


def test_the_nodes_teardown_lists_what_was_cleaned():
    doomed, left = node("recorded"), litter("recorded")
    with cleaner():
        api.delete(doomed)
        record = wait_for(lambda: api.get("NodeTeardown", f"{doomed['metadata']['uid']}-1"))
        wait_for(lambda: sorted(api.refresh(record)["status"].get("cleaned", [])) == sorted(
            f"{obj['kind']}/{obj['metadata']['name']}" for obj in left))


def test_a_scan_finds_what_was_missed_at_a_limited_rate(proxy):
    left = [*litter("missed"), *litter("missed-too")]
    controller = proxy.route(cleaner("--cleanup-rate=5"))
    began = time.monotonic()
    with controller:
        wait_until_gone(*left)
        assert proxy.requests("DELETE")[-1].at - began >= (len(left) - 5) / 5
        wait_until_gone(csi_node("never-was"))


def test_a_dry_run_only_reports(proxy):
    left = litter("gone")
    with proxy.route(cleaner("--cleanup-dry-run")) as controller:
        wait_for(lambda: controller.log().count("would delete") == len(left))
        assert metric("ebb_cleanup_dry_run_total") == len(left) and metric("ebb_cleanup_deleted_total") == 0
    assert intact(*left) and not proxy.requests("DELETE")


def test_a_kind_is_picked_up_when_it_appears(tmp_path):
    (tmp_path / "rules.yaml").write_text(WIDGET_RULE)
    controller = cleaner("--cleanup-rules=rules.yaml")
    controller.values["controller"]["cleanup"] = {"resources": ["widgets.example.com"]}
    with controller:
        assert "skipping Widget" in controller.log()
        define("Widget")
        used = make("Widget", "used", spec={"node": "bystander"})
        wait_until_gone(make("Widget", "left", spec={"node": "gone"}))
        assert intact(used)


def test_a_wrong_rule_stops_the_start(tmp_path):
    (tmp_path / "rules.yaml").write_text("- {group: coordination.k8s.io, kind: Lease, node: name, action: Delete}")
    done = run("ebb-controller", "--enable=cleanup", "--cleanup-rules=rules.yaml", check=False)
    assert done.returncode == 1 and re.search("rules.yaml: line 1: .* needs a namespace", done.stderr)


def test_a_failed_read_of_the_node_deletes_nothing(proxy):
    read = ("GET", "/api/v1/nodes/gone$")
    with proxy.route(cleaner()):
        for status in (403, 404, 429, 500):
            with proxy.answering(status, *read, retry_after=1 if status == 429 else None) as fault:
                left = csi_node("gone")
                wait_for(lambda: len(fault.hits) >= 2)
                assert intact(left)
            wait_until_gone(left)


@pytest.mark.full
def test_a_read_of_the_node_that_times_out_deletes_nothing(proxy):
    with proxy.route(cleaner()):
        with proxy.hanging("GET", "/api/v1/nodes/gone$") as fault:
            left = csi_node("gone")
            wait_for(lambda: len(fault.hits) >= 2, timeout=120)
            assert intact(left)
        wait_until_gone(left)


def test_an_event_that_could_not_be_sent_is_sent_later(proxy):
    with proxy.route(cleaner()):
        with proxy.answering(500, "POST", "/events") as fault:
            lose_a_node("unannounced")
            wait_for(lambda: fault.hits)
        wait_for(lambda: api.list("Event", fieldSelector="reason=StaleObjectDeleted,involvedObject.name=unannounced"))


def test_a_refused_event_is_logged_and_not_sent_again(proxy):
    with proxy.route(cleaner()) as controller, proxy.answering(403, "POST", "/events") as fault:
        lose_a_node("refused")
        wait_for(lambda: "refused the Event StaleObjectDeleted for CSINode refused" in controller.log())
        left = litter("several")
        wait_for(lambda: controller.log().count("refused the Event") == 1 + len(left))
        assert len(fault.hits) == 1 + len(left)


def test_a_kind_that_cannot_be_deleted_does_not_keep_the_others(proxy):
    with proxy.route(cleaner()) as controller:
        with proxy.answering(500, "DELETE", "/leases/gone$"):
            stubborn, *others = litter("gone")
            wait_until_gone(*others)
            wait_for(lambda: "the proxy answers 500" in controller.log())
            assert intact(stubborn)
        wait_until_gone(stubborn)


def test_a_lagging_watch_does_not_cost_a_replacement_its_objects(proxy):
    former = node("reused")
    inherited = csi_node("reused", ownerReferences=owned_by(former))
    with proxy.route(cleaner()), contextlib.ExitStack() as lag:
        with proxy.hanging("GET", "/v1/nodes/reused$") as first:
            api.delete(former)
            wait_for(lambda: first.hits)
            lag.enter_context(proxy.silent(path=NODE_WATCH))
            node("reused")
            fresh = lease("reused")
        wait_for(lambda: sum(read.status == 200 for read in proxy.requests("GET", "/v1/nodes/reused$")) >= 3)
    assert intact(inherited, fresh) and not proxy.requests("DELETE")


def test_an_object_adopted_at_the_last_moment_stays(proxy):
    with proxy.route(cleaner()):
        with proxy.hanging("DELETE", "/csinodes/reused$") as fault:
            obj = csi_node("reused")
            wait_for(lambda: fault.hits)
            api.patch(obj, {"metadata": {"ownerReferences": owned_by(node("reused"))}})
        wait_for(lambda: fault.hits[0].status == 409)
        lose_a_node("later")
    assert intact(obj)


def test_objects_stay_for_as_long_as_their_node_is_heard_from():
    nodes = [node("leased"), node("traced")]
    heartbeat, agent = lease("leased", age=0, seconds=300), tracer("traced", age=0)
    kept = [csi_node("leased"), csi_node("traced")]
    with cleaner() as controller:
        for each in nodes:
            api.delete(each)
        wait_for(lambda: controller.log().count("is still being renewed") == 2)
        lose_a_node("later")
        assert intact(heartbeat, agent, *kept)

        api.patch(heartbeat, {"spec": {"leaseDurationSeconds": 1, "renewTime": ago(0)}})
        wait_until_gone(heartbeat, kept[0])
        assert intact(kept[1])


def test_no_nodes_at_all_brakes_the_scan_and_no_watched_deletion(bystander):
    api.delete(bystander)
    left = csi_node("unseen")
    with cleaner():
        wait_for(lambda: metric("ebb_cleanup_braked") == 1)
        lose_a_node("watched")
        assert intact(left)
        assert "no Nodes at all" in run("ebb", "clean", "--apply", check=False).stderr
        node("unseen")
        wait_for(lambda: metric("ebb_cleanup_braked") == 0)
    assert intact(left)


FLEETS = [25, pytest.param(500, marks=pytest.mark.full)]


def fleet(size):
    return in_parallel(lambda i: (node(f"n-{i}"), lease(f"n-{i}"), csi_node(f"n-{i}"))[0], range(size))


@pytest.mark.parametrize("size", FLEETS)
def test_a_fleet_whose_deletion_was_watched_is_cleaned(size):
    nodes = fleet(size)
    with cleaner(quarantine="1s") as controller:
        in_parallel(api.delete, nodes)
        wait_for(lambda: metric("ebb_cleanup_deleted_total") == 2 * size, timeout=60 + size, interval=0.25)
        assert count_of("Lease") == count_of("CSINode") == 0
        assert "brake" not in controller.log()


@pytest.mark.parametrize("size", FLEETS)
def test_a_fleet_that_vanished_unseen_waits_at_the_brake(size):
    in_parallel(api.delete, fleet(size))
    with cleaner() as controller:
        wait_for(lambda: metric("ebb_cleanup_braked") == 1)
        assert f"{size} of {size} Lease objects look stale" in controller.log()
        wait_for(lambda: api.list("Event", fieldSelector="reason=CleanupBraked"))
        lose_a_node("watched")
        assert count_of("Lease") == count_of("CSINode") == size

        ebb("clean", "--apply", "--confirm", json.loads(ebb("clean", "-o", "json"))["hash"], timeout=120 + size)
        assert count_of("Lease") == count_of("CSINode") == 0
        wait_for(lambda: metric("ebb_cleanup_braked") == 0)
        assert metric("ebb_cleanup_deleted_total") == 1
        wait_until_gone(csi_node("later"))


@pytest.mark.parametrize("rounds", [30, pytest.param(200, marks=pytest.mark.full)])
def test_a_node_that_keeps_coming_back_loses_nothing_that_it_made(proxy, rounds):
    chance = random.Random(rounds)
    outcomes = set()

    def unrenewed_lease(name):
        """A heartbeat would keep the controller from ever reaching the race."""
        return make("Lease", name, {"namespace": LEASES})

    def take_over(kind, create, owner):
        """As a kubelet does: makes the object, or adopts the one that is there."""
        old = api.get(kind, "flapping", LEASES)
        outcomes.add("adopted" if old else "made")
        return api.patch(old, {"metadata": {"ownerReferences": owned_by(owner)}}) if old else create("flapping")

    def register():
        current = node("flapping")
        return current, [wait_for(lambda: take_over(kind, create, current))
                         for kind, create in (("Lease", unrenewed_lease), ("CSINode", csi_node))]

    with proxy.route(cleaner("--cleanup-rate=1000")) as controller:
        current, made = register()
        for turn in range(rounds):
            # Left to chance alone, a Node almost never returns within the millisecond that matters.
            race = chance.choice(["none", "late delete", "late watch"])
            with contextlib.ExitStack() as lag:
                with contextlib.ExitStack() as delay:
                    held = race == "late delete" and delay.enter_context(proxy.hanging("DELETE", "/flapping$"))
                    api.delete(current)
                    time.sleep(chance.uniform(0, chance.choice([0.01, 0.1])))
                    wait_for(lambda: not held or held.hits, timeout=60)
                    if turn % 10 == 5:
                        controller.kill()
                        controller.start(wait=chance.random() < 0.5)
                    if race == "late watch":
                        lag.enter_context(proxy.silent(path=NODE_WATCH))
                    current, made = register()
                holds_for(chance.uniform(0.03, 0.1), lambda: intact(*made), f"round {turn}: {race}", interval=0.01)
            assert intact(*made)
        api.delete(current)
        wait_until_gone(*made)
        assert any(request.status == 409 for request in proxy.requests("DELETE", "/flapping$"))
    assert outcomes == {"adopted", "made"}


@pytest.mark.full
def test_a_kind_that_is_removed_is_picked_up_when_it_comes_back():
    with cleaner() as controller:
        definition = api.get("CustomResourceDefinition", "nodeslos.slo.koordinator.sh")
        api.delete(definition)
        wait_for(lambda: "has no nodeslos" in controller.log())
        lose_a_node("meanwhile")
        define("NodeSLO")
        wait_until_gone(make("NodeSLO", "gone"))
