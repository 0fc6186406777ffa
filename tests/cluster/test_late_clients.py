# lab: --kube-proxy iptables --network routed
"""Clients that call a pod after it has gone, on each kind of route that a node can then have to its address."""

import contextlib
import functools
import os
import re
import subprocess
import time

import pytest

from harness import Agent, Controller, api, ebb, kubectl, pod, record_of, run, start_pods, wait_for
from harness.agents import CALM, pinned
from harness.node import process
from harness.servers import NODE_JS, PORT, connect, server, start_servers

POD_NETWORK = "10.88.0.0/16"
OUTSIDE = "192.0.2.2"
# Prints how many connections timed out. Each one repeats its SYN once.
CALL = """
import socket, sys
from concurrent.futures import ThreadPoolExecutor
def times_out(_):
    try:
        socket.create_connection((sys.argv[1], int(sys.argv[2])), timeout=1.5).close()
    except TimeoutError:
        return True
print(sum(map(bool, ThreadPoolExecutor(50).map(times_out, range(int(sys.argv[3]))))))
"""
SCRAPE = """
import socket, sys, time
while not time.sleep(1):
    for host in sys.argv[1:]:
        with socket.socket() as scrape:
            scrape.settimeout(0.02)
            scrape.connect_ex((host, 9100))
"""


@pytest.fixture(scope="module")
def outside(crds):
    """Returns the command that runs another on a machine outside the cluster, which is also the node's router."""
    with process("unshare", "--net", "sleep", "infinity") as machine, Agent(*CALM), Controller():
        wait_for(lambda: os.readlink(f"/proc/{machine.pid}/ns/net") != os.readlink("/proc/self/ns/net"))
        there = ["nsenter", f"--target={machine.pid}", "--net"]
        run("sh", "-ec", f"ip link add out0 up type veth peer name eth0 netns {machine.pid}; "
                         "ip address add 192.0.2.1/24 dev out0")
        run(*there, "sh", "-ec", f"ip link set eth0 up; ip address add {OUTSIDE}/24 dev eth0; "
                                 "ip route add default via 192.0.2.1")
        yield there


@contextlib.contextmanager
def route_to_gone_pods(kind):
    run("ip", "route", "replace", *{"blackhole": ["blackhole", POD_NETWORK],
                                    "default": [POD_NETWORK, "via", OUTSIDE]}[kind])
    yield
    run("ip", "route", "replace", "blackhole", POD_NETWORK)


def gone_server(name):
    """Returns the pod, and its record as it was first finished."""
    [running] = start_servers(server(name, [*NODE_JS, "exit"]))
    api.delete(running)
    record = record_of(running)
    assert record["status"]["harms"] == []
    return running, record


def time_outs(there, running, count):
    return int(run(*there, "/usr/bin/python3", "-c", CALL, running["status"]["podIP"], PORT, count).stdout)


def settled_harms(running):
    def harms():
        status = api.get("PodTeardown", running["metadata"]["uid"])["status"]
        return "awaitsClients" not in status["traffic"] and status["harms"]
    return wait_for(harms)


@pytest.mark.parametrize("route", ["blackhole", "default"])
def test_each_flow_from_outside_counts_once(outside, route):
    with route_to_gone_pods(route):
        running, _ = gone_server(f"outside-{route}")
        assert time_outs(outside, running, 20) == 20
        [harm] = settled_harms(running)
    assert (harm["code"], harm["count"], harm["port"]) == ("ConnectionsDropped", 20, PORT)
    assert harm["callers"] == [{"address": OUTSIDE, "count": 20}]


@pytest.mark.parametrize("route", ["blackhole", "default"])
def test_a_pod_of_the_same_node_is_named_as_the_caller(outside, route):
    [caller] = start_pods(pod(f"caller-{route}"))
    with route_to_gone_pods(route):
        running, _ = gone_server(f"called-{route}")
        call = f"nc -w 1 {running['status']['podIP']} {PORT} || echo failed"
        assert kubectl("exec", f"caller-{route}", "--", "sh", "-c", f"{call}; {call}").split() == ["failed"] * 2
        assert [harm["count"] for harm in settled_harms(running)] == [2]
    assert re.search(rf"from +pod caller-{route} in default at {caller['status']['podIP']} \(2\)",
                     ebb("why", f"pod/called-{route}"))


def test_a_pod_that_nobody_calls_is_written_once_and_then_forgotten(outside):
    running, record = gone_server("unwanted")
    wait_for(lambda: pinned("ebb_connections") == [] and pinned("ebb_flows") == [], timeout=60)
    assert api.refresh(record)["metadata"]["generation"] == record["metadata"]["generation"]


@pytest.mark.full
def test_one_stop_measures_a_balancer_that_is_a_minute_late(outside):
    [running] = start_servers(server("minute", [*NODE_JS, "exit"]))
    api.delete(running)
    began = time.monotonic()
    record_of(running)
    failed = 0
    while (last := time.monotonic() - began) < 60 or not failed:
        failed, last_call = failed + time_outs(outside, running, 5), last
    [harm] = settled_harms(running)
    assert harm["count"] == failed
    assert last_call < harm["remedy"]["seconds"] <= last_call + 3


def connection_to(running):
    with contextlib.suppress(ConnectionRefusedError):
        return connect(running)


@pytest.mark.full
def test_200_clean_stops_with_sidecars_scrapes_and_idle_pools_have_no_warning(outside):
    def manifest(name):
        made = server(name, [*NODE_JS, "drain"])
        [exporter] = server(name, [*NODE_JS, "exit"], env={"PORT": 9100})["spec"]["containers"]
        made["spec"]["containers"].append({**exporter, "name": "exporter",
                                           "ports": [{"name": "metrics", "containerPort": 9100}]})
        [proxy] = pod(name)["spec"]["containers"]
        made["spec"]["initContainers"] = [{**proxy, "name": "proxy", "restartPolicy": "Always"}]
        return made

    stopped = []
    for turn in range(20):
        pods = start_servers(*(manifest(f"clean-{turn}-{i}") for i in range(10)))
        with contextlib.ExitStack() as clients:
            clients.enter_context(process(*outside, "/usr/bin/python3", "-c", SCRAPE,
                                          *(each["status"]["podIP"] for each in pods), stdin=subprocess.DEVNULL))
            for each in pods:
                pool = clients.enter_context(wait_for(functools.partial(connection_to, each)))
                pool.sendall(b"GET /0 HTTP/1.1\r\nHost: test\r\n\r\n")
                assert b"200" in pool.recv(4096)
            for each in pods:
                api.delete(each)
            stopped += [record_of(each) for each in pods]
    wait_for(lambda: pinned("ebb_connections") == [], timeout=150)
    harms = [harm for record in stopped for harm in api.refresh(record)["status"]["harms"]]
    assert [harm for harm in harms if harm["severity"] == "Warning"] == []
    assert harms, "no scrape failed"
