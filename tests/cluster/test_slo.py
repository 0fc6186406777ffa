# lab: --no-kubelet
"""--enable=slo against a real API server, with our definitions and with Koordinator's."""

import pytest

from harness import Controller, api, holds_for, install_crds, wait_for, wait_until_gone
from harness.colocation import (KINDS, bare_node, companion, configure, define, doctor, existing, manager_lease,
                                undefine, warnings_about)
from harness.proxy import Proxy

GROUP = "/apis/slo.koordinator.sh/"
EVERY_KEY = {
    "colocation-config": {"enable": True, "metricReportIntervalSeconds": 45, "metricAggregatePolicy": {
        "durations": ["90s"]}},
    "resource-threshold-config": {
        "clusterStrategy": {"enable": True, "CPUSUPPRESSTHRESHOLDPERCENT": 50},
        "nodeStrategies": [{"nodeSelector": {"matchLabels": {"pool": "hot"}}, "cpuSuppressThresholdPercent": 30}]},
    "resource-qos-config": {"clusterStrategy": {"beClass": {
        "networkQOS": {"enable": True, "egressLimit": "50M"}, "memoryQOS": {"wmarkMinAdj": 25},
        "blkioQOS": {"blocks": [{"name": "/dev/sda", "type": "device", "ioCfg": {"readIOPS": 100}}]}}}},
    "cpu-burst-config": {"clusterStrategy": {"policy": "auto"}},
    "system-config": {"clusterStrategy": {"totalNetworkBandwidth": "10G", "schedFeatures": {"A": True}}},
    "host-application-config": {"applications": [
        {"name": "nginx", "priority": "koord-prod", "cgroupPath": {"base": "CgroupRoot", "relativePath": "nginx"}}]},
}


@pytest.fixture(autouse=True)
def unconfigured():
    configure(None)


@pytest.fixture(scope="module")
def proxy():
    install_crds()
    with Proxy() as running:
        yield running


def spec(kind, name):
    found = api.get(kind, name)
    assert found, f"no {kind} {name}"
    return found["spec"]


def suppression(name):
    return spec("NodeSLO", name)["resourceUsedThresholdWithBE"]["cpuSuppressThresholdPercent"]


def interval(name):
    return spec("NodeMetric", name)["metricCollectPolicy"]["reportIntervalSeconds"]


def companions(name):
    return [wait_for(lambda: api.get(kind, name), f"{kind} {name}") for kind in KINDS]


def writes(proxy):
    return [request for request in proxy.requests(path=GROUP) if request.method != "GET"]


@pytest.mark.parametrize("whose", [pytest.param("koordinator", marks=pytest.mark.outside), "ours"])
def test_objects_follow_the_node_and_the_configuration(proxy, whose):
    define(whose)
    with proxy.route(Controller(enable=["slo"])) as controller, existing(bare_node("n1")) as node:
        metric, slo = companions("n1")
        assert metric["spec"] == {"metricCollectPolicy": {
            "aggregateDurationSeconds": 300, "reportIntervalSeconds": 60,
            "nodeAggregatePolicy": {"durations": ["5m0s", "10m0s", "30m0s"]},
            "nodeMemoryCollectPolicy": "usageWithoutPageCache"}}
        assert suppression("n1") == 65

        configure(EVERY_KEY)
        wait_for(lambda: (interval("n1"), suppression("n1")) == (45, 50))
        assert spec("NodeMetric", "n1")["metricCollectPolicy"]["nodeAggregatePolicy"] == {"durations": ["1m30s"]}
        assert spec("NodeSLO", "n1")["hostApplications"] == EVERY_KEY["host-application-config"]["applications"]
        api.patch(node, {"metadata": {"labels": {"pool": "hot"}}})
        wait_for(lambda: suppression("n1") == 30)
        api.patch(node, {"metadata": {"annotations": {"node.koordinator.sh/network-bandwidth": "1G"}}})
        wait_for(lambda: spec("NodeSLO", "n1")["systemStrategy"]["totalNetworkBandwidth"] == "1G")

        api.patch(metric, {"spec": {"metricCollectPolicy": {"reportIntervalSeconds": 999}}})
        api.patch(slo, {"metadata": {"labels": {"theirs": "kept"}}, "spec": {
            "extensions": {"theirs": 1}, "resourceUsedThresholdWithBE": {"cpuSuppressThresholdPercent": 1}}})
        wait_for(lambda: (interval("n1"), suppression("n1")) == (45, 30))
        assert spec("NodeSLO", "n1")["extensions"] == {"theirs": 1}
        assert api.refresh(slo)["metadata"]["labels"] == {"theirs": "kept"}

        # A start looks at everything again, and finds what the server stored equal to what it would send.
        controller.stop()
        before = len(writes(proxy))
        controller.start()
        holds_for(1, lambda: len(writes(proxy)) == before)

        api.delete(slo)
        wait_for(lambda: api.get("NodeSLO", "n1"))
        remade = companions("n1")
        api.delete(node)
        wait_until_gone(*remade)


def test_bad_configuration_keeps_the_last_good_one_and_stops_no_deletion(proxy):
    define("ours")
    configure(EVERY_KEY)
    with Controller(enable=["slo"]) as controller, existing(bare_node("n2")) as node:
        made = companions("n2")
        broken = configure({**EVERY_KEY,
                            "colocation-config": '{"enable": true,\n  "metricReportIntervalSeconds": 50,\n}',
                            "resource-threshold-config": {"nodeStrategies": [{"enable": "yes"}]},
                            "cpu-burst-config": {"clusterStrategy": {"policy": "cpuBurstOnly"}}})
        wait_for(lambda: spec("NodeSLO", "n2")["cpuBurstStrategy"]["policy"] == "cpuBurstOnly")
        wait_for(lambda: len(warnings_about(broken)) == 2)
        colocation, threshold = sorted(warnings_about(broken))
        assert colocation.startswith("ColocationCfgUnmarshalFailed: colocation-config:")
        assert "line 3, column 1" in colocation
        assert threshold.startswith("SLOCfgUnmarshalFailed: resource-threshold-config: nodeStrategies[0].enable")
        assert (interval("n2"), suppression("n2")) == (45, 50)

        controller.stop()
        orphans = [api.create(companion(kind, "went-meanwhile")) for kind in KINDS]
        controller.start()
        wait_until_gone(*orphans)
        api.patch(node, {"metadata": {"labels": {"node.koordinator.sh/cpu-reclaim-ratio": "most"}}})
        wait_for(lambda: any("cpu-reclaim-ratio is ignored" in each for each in warnings_about(node)))
        assert (interval("n2"), suppression("n2")) == (45, 50)

        configure(None)
        wait_for(lambda: (interval("n2"), suppression("n2")) == (60, 65))
        api.delete(node)
        wait_until_gone(*made)


def test_a_misspelt_name_is_ignored_and_named_with_the_nearest_known_one(proxy):
    configure({**EVERY_KEY, "cpu-normalization-config": {"enable": True}})
    assert doctor("settings") == ["Ok: ConfigMap koordinator-system/slo-controller-config has no mistakes"]

    misspelt = configure({
        "colocation-config": {"enable": True, "metricReportIntervalSeconds": 45, "cpuReclaimTresholdPercent": 70,
                              "extensions": {"theirs": 1}},
        "resource-qos-config": {"nodeStrategies": [
            {"name": "all", "nodeSelector": {}, "beClass": {"cpuQOS": {"enabled": True}}}]},
        "cpu-brust-config": {}})
    in_the_map = [("cpuReclaimTresholdPercent", "cpuReclaimThresholdPercent"),
                  ("nodeStrategies[0].beClass.cpuQOS.enabled", "enable"), ("cpu-brust-config", "cpu-burst-config")]
    on_the_node = [("degradeTimeMinute", "degradeTimeMinutes")]
    annotations = {"node.koordinator.sh/colocation-strategy": '{"degradeTimeMinute": 1}'}

    def name_exactly(messages, pairs):
        return len(messages) == len(pairs) and all(
            any(f" {typed} " in each and each.endswith(f" {nearest}") for each in messages) for typed, nearest in pairs)

    with existing(bare_node("typos", annotations=annotations)) as node, Controller(enable=["slo"]):
        wait_for(lambda: name_exactly(warnings_about(misspelt), in_the_map))
        wait_for(lambda: name_exactly(warnings_about(node), on_the_node))
        wait_for(lambda: interval("typos") == 45)
        findings = doctor("settings")
        assert name_exactly(findings, in_the_map + on_the_node)
        assert all(each.startswith("Warning: ") for each in findings)
    configure({"system-config": "{"})
    assert doctor("settings")[0].startswith("Problem: ")


def test_nothing_is_deleted_until_the_server_says_that_the_node_is_gone(proxy):
    with proxy.route(Controller(enable=["slo"])), existing(bare_node("n3")) as node:
        made = companions("n3")
        with proxy.answering(500, "GET", "/api/v1/nodes/n3") as fault:
            api.delete(node)
            wait_for(lambda: len(fault.hits) >= 6)
            assert all(map(api.refresh, made))
        wait_until_gone(*made)

        # The name is in use again by the time of the live read.
        node = api.create(bare_node("n3"))
        made = companions("n3")
        with proxy.hanging("GET", "/api/v1/nodes/n3") as fault:
            api.delete(node)
            wait_for(lambda: len(fault.hits) == 2)
            api.create(bare_node("n3"))
        wait_for(lambda: all(each.status == 200 for each in fault.hits))
        holds_for(0.5, lambda: all(map(api.refresh, made)))


def test_an_absent_definition_stops_only_its_own_kind_until_it_appears(proxy):
    define("ours")
    undefine(["NodeSLO"])
    with Controller(enable=["slo"]) as controller, existing(bare_node("n4")):
        wait_for(lambda: api.get("NodeMetric", "n4"))
        wait_for(lambda: "has no nodeslos.slo.koordinator.sh" in controller.log())
        define("ours", ["NodeSLO"])
        wait_for(lambda: api.get("NodeSLO", "n4"))


def test_stands_down_while_koord_manager_holds_its_lease(proxy):
    with existing(manager_lease(3600)) as lease, existing(bare_node("n5")), Controller(enable=["slo"]) as controller:
        orphan = api.create(companion("NodeSLO", "long-gone"))
        wait_for(lambda: any(each.startswith("StandingDown") for each in warnings_about(lease)))
        assert "standing down: koord-manager (koord-manager-0)" in controller.log()
        holds_for(0.5, lambda: api.refresh(orphan) and not api.get("NodeMetric", "n5"))

        # Its last renewal, after which the Lease lapses.
        api.patch(lease, {"spec": {"leaseDurationSeconds": 1}})
        companions("n5")
        wait_until_gone(orphan)
