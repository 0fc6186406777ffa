"""What a fast stop can break, each beside the look-alike that breaks nothing."""

import collections
import contextlib
import functools
import json
import re

import pytest

from harness import (NODE, Agent, Controller, api, container, ebb, kubectl, pod, pre_stop, record_of, start_pods,
                     wait_for, workload)
from harness.agents import CALM, LISTEN, metric, pinned
from harness.balancer import Load
from harness.captures import assert_replays
from harness.records import why
from harness.servers import (GO, GUNICORN, NGINX, NODE_JS, NPM, PORT, PYTHON, SUPERVISORD, connect, server,
                             start_servers)

ADMIN_PORT = 9090
LATE = {"ConnectionsRefused", "ConnectionsDropped"}
SLOW = "/bin/workload slow 500"
PROBED = {"readinessProbe": {"httpGet": {"port": 8080, "path": "/0"}, "periodSeconds": 1, "timeoutSeconds": 5}}


def shell(script):
    return ["sh", "-c", script]


def sleeps(seconds):
    return {"preStop": {"sleep": {"seconds": seconds}}}


def with_proxy(name, native):
    # nc forks for each connection. With a readiness probe, the stop would sometimes kill such a child.
    proxy = container("proxy", shell("trap 'kill $!; exit 0' TERM; nc -ll -p 9000 -e true & wait"),
                      startupProbe={"tcpSocket": {"port": 9000}, "periodSeconds": 1})
    manifest = server(name, shell("trap 'sleep 0.7; nc 127.0.0.1 9000; nc 127.0.0.1 9001; exit' TERM; "
                                  "echo ready 0 >>$WORKLOAD_LOG; sleep 1000 & wait"))
    if native:
        manifest["spec"]["initContainers"] = [{**proxy, "restartPolicy": "Always"}]
    else:
        manifest["spec"]["containers"].append(proxy)
    return manifest


# name: (its harm, a pattern for the detail, its command, more of the manifest)
CASES = {
    "tini-script": ("ChildrenKilled", r"workload .* before it got the stop signal, because tini",
                    ["tini", "--", *shell(f"{SLOW}; true")], {}),
    "dumb-init-script": ("ChildrenKilled", "during its shutdown", ["dumb-init", *shell(f"{SLOW}; true")], {}),
    "trap-wait": ("ChildrenKilled", "because sh", shell(f"{SLOW} & trap 'kill $!' TERM; wait"), {}),
    "trap-exit": ("ChildrenKilled", "before it got", shell(f"{SLOW} & trap 'exit 0' TERM; wait"), {}),
    "listener-only": ("ChildrenKilled", "nc", shell("nc -l -p 80 & trap exit TERM; sleep 0.2; "
                                                    "echo ready 0 >>$WORKLOAD_LOG; wait"), {}),
    "supervisord": ("ChildrenKilled", "before the deadline", SUPERVISORD,
                    {"env": {"PROGRAM": "/bin/workload slow 15000", "PATIENCE": 1}}),
    "hook-fails": ("HookFailed", "status 3", workload("clean"), {"lifecycle": pre_stop(shell("exit 3"))}),
    "hook-missing": ("HookFailed", "never started", workload("clean"), {"lifecycle": pre_stop(["/bin/none"])}),
    "hook-refused": ("HookFailed", "port 8080", workload("clean"),
                     {"lifecycle": {"preStop": {"httpGet": {"port": "http"}}},
                      "ports": [{"name": "http", "containerPort": 8080}]}),
    "segv": ("CrashedOnShutdown", "python3 .* SIGSEGV", [*PYTHON, "segv"], {}),
    "segv-behind-tini": ("CrashedOnShutdown", "python3 .* SIGSEGV", ["tini", "--", *PYTHON, "segv"], {}),
    "fails": (None, "", [*PYTHON, "fail"], {}),
    "trap-waits-inside": (None, "", shell(f"{SLOW} & pid=$!; trap 'kill $pid; wait $pid' TERM; wait"), {}),
    "hook-works": (None, "", workload("clean"), {"lifecycle": pre_stop(["true"])}),
    "killed-at-deadline": (None, "", shell(f"{SLOW}; true"), {"grace": 2}),
    "host-network": (None, "", workload("clean"), {"spec": {"hostNetwork": True}}),
}

CLEAN = {
    "keep-alive": ([*NODE_JS, "exit"], {}),
    "probed": ([*NODE_JS, "timer"], PROBED),
    "exit-143": (["tini", "--", *workload("no-handler")], {}),
    "sleep-helper": (shell("trap exit TERM; sleep 1000 & echo ready 0 >>$WORKLOAD_LOG; wait"), {}),
}


@pytest.fixture(scope="module")
def capture(crds, tmp_path_factory):
    path = tmp_path_factory.mktemp("capture") / "harms.jsonl.gz"
    with Agent(*CALM, LISTEN, f"--capture={path}") as agent, Controller():
        yield agent, path


def harms(record):
    return {harm["code"]: harm for harm in record["status"]["harms"]}


def stop(pods):
    for each in pods:
        api.delete(each)
    return {each["metadata"]["name"]: record_of(each, timeout=120) for each in pods}


@pytest.fixture(scope="module")
def records(capture):
    manifests = [server(name, command, **more) for name, (_, _, command, more) in CASES.items()]
    return stop(start_servers(*manifests, with_proxy("proxy-first", False), with_proxy("proxy-native", True)))


@pytest.mark.parametrize("name", CASES)
def test_each_pod_gets_its_harm(records, name):
    code, words, *_ = CASES[name]
    assert list(harms(records[name])) == [code] * bool(code), str(records[name]["status"])
    assert not code or re.search(words, harms(records[name])[code]["detail"])


def test_a_sidecar_that_stops_first_is_named_with_its_caller(records):
    [harm] = records["proxy-first"]["status"]["harms"]
    assert (harm["code"], harm["count"]) == ("SidecarStoppedFirst", 1)
    assert re.search("proxy had closed port 9000.* container app", harm["detail"])
    assert harms(records["proxy-native"]) == {}


def test_a_pod_on_the_nodes_network_is_watched_too(records):
    for name in ("host-network", "hook-works"):
        assert records[name]["status"]["traffic"]["connections"] == 0
        assert records[name]["status"]["notWatched"] == []


def test_a_harm_is_shown_wherever_a_cause_is(records):
    assert re.search(r"harm +HookFailed in container app \(observed\)", ebb("why", "pod/hook-fails"))
    assert "Harm: HookFailed" in ebb("why", "pod/hook-fails", "-o", "html")
    assert "exit 1 at" in ebb("why", "pod/fails") and "reports an error" in ebb("why", "pod/fails")
    wait_for(lambda: {each["name"]: each.get("usualHarm") for each in json.loads(ebb("top", "-o", "json"))
                      if each["name"] in ("segv", "fails")} == {"segv": "CrashedOnShutdown"})
    assert metric("ebb_pod_teardown_harms_total", code="HookFailed") == 3
    wait_for(lambda: [each["reason"] for each in api.list("Event") if each.get("action") == "Teardown"
                      and each["involvedObject"]["name"] == "segv"] == ["CrashedOnShutdown"])


@pytest.mark.full
def test_npm_leaves_its_server_to_be_killed(capture):
    [record] = stop(start_servers(server("npm", [*NPM, "--script-shell=/usr/bin/dash"]))).values()
    assert "node" in harms(record)["ChildrenKilled"]["detail"]


@pytest.mark.parametrize("rounds", [1, pytest.param(10, marks=pytest.mark.full)])
def test_clean_stops_have_no_harm(capture, rounds):
    for turn in range(rounds):
        copies = range(4 if rounds > 1 else 1)
        pods = start_servers(*(server(f"{name}-{rounds}-{turn}-{i}", command, **more)
                               for name, (command, more) in CLEAN.items() for i in copies),
                             *(with_proxy(f"native-{rounds}-{turn}-{i}", True) for i in copies))
        with contextlib.ExitStack() as clients:
            for each in pods[:len(copies)]:
                client = clients.enter_context(connect(each))
                client.sendall(b"GET /0 HTTP/1.1\r\nHost: test\r\nConnection: keep-alive\r\n\r\n")
                assert b"200" in client.recv(4096)
            found = {(name.partition(f"-{rounds}-")[0], harm["code"], harm["severity"])
                     for name, record in stop(pods).items() for harm in record["status"]["harms"]}
            assert found == {("exit-143", "WorkInterrupted", "Info")}


def settled(deleted):
    """The agent removes a pod's counters when it has stopped watching for late clients."""
    wait_for(lambda: deleted["metadata"]["uid"] not in str(pinned("ebb_connections")), timeout=60)
    return wait_for(lambda: "awaitsClients" not in (record := record_of(deleted))["status"]["traffic"] and record)


def replace_under_load(name, manifest_of, ports=(PORT,), at_last_replica=frozenset({"unreachable"})):
    """Deletes three of four replicas under load. Returns each one's record, and its clients' failures by port."""
    pods = start_servers(*(manifest_of(f"{name}-{i}", metadata={"labels": {"app": name}}) for i in range(4)))
    api.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
                "spec": {"selector": {"app": name}, "ports": [{"name": f"p{port}", "port": port} for port in ports]}})
    rate = 40 / len(ports)
    load = wait_for(lambda: len((made := Load(name, lag=1.5, per_second=rate, ports=ports)).targets()) == 4 and made)
    with load:
        wait_for(lambda: load.results["ok"] > 120)
        stop(pods[:3])
        wait_for(lambda: len(load.targets()) == 1)
    stop(pods[3:])
    # On a busy machine a request to the remaining replica can time out. It must fail in no other way.
    assert all(load.failures[pods[3]["status"]["podIP"], port].keys() <= at_last_replica for port in ports)
    return [(settled(each), {port: load.failures[each["status"]["podIP"], port] for port in ports})
            for each in pods[:3]]


def assert_counts_are_the_clients_own(stops, other_harms=frozenset()):
    counted, failures = collections.Counter(), collections.Counter()
    for record, by_port in stops:
        failed = sum(by_port.values(), collections.Counter())
        for harm in record["status"]["harms"]:
            counted[harm["code"]] += harm["count"]
        failures += failed
    print(dict(failures), dict(counted))
    assert failures.total() > 0
    codes = {"ConnectionsRefused": "refused", "ConnectionsReset": "reset", "RequestsCut": "cut",
             "ConnectionsDropped": "unreachable"}
    assert counted.keys() - codes.keys() == other_harms
    # A SYN that is answered while the listener closes gives the client a reset, and never becomes a connection.
    for code, failure in codes.items():
        assert counted[code] == pytest.approx(failures[failure], rel=0.05, abs=1), (failures, counted)


# program: (how it runs at first, the same with a graceful shutdown, more of that manifest)
SERVERS = {
    "node": ([*NODE_JS, "exit"], [*NODE_JS, "drain"], {}),
    "go": ([*GO, "exit"], [*GO, "drain"], {}),
    "gunicorn": ([*GUNICORN, "--threads=16", "--graceful-timeout=0"], [*GUNICORN, "--threads=16"], {}),
    "nginx": (NGINX, NGINX, {"image": "lab.local/sigquit:1"}),
}


@pytest.mark.parametrize("program", [pytest.param(each, marks=[pytest.mark.full] * (each != "node"))
                                     for each in SERVERS])
def test_the_counts_are_the_clients_own_and_the_fix_ends_the_failures(capture, program):
    abrupt, graceful, more = SERVERS[program]
    stops = replace_under_load(program, functools.partial(server, command=abrupt, **PROBED))
    # With no graceful time-out, gunicorn's master sends SIGKILL to its worker at once.
    assert_counts_are_the_clients_own(stops, {"ChildrenKilled"} if program == "gunicorn" else set())
    assert all(harms(record).keys() & LATE for record, _ in stops)
    assert "and broke" in ebb("why", f"pod/{program}-0")

    seconds = max(int(re.search(r"at least (\d+)s", harm["fix"])[1])
                  for record, _ in stops for code, harm in harms(record).items() if code in LATE)
    fixed = functools.partial(server, command=graceful, **PROBED, **more, lifecycle=sleeps(seconds))
    for record, failures in replace_under_load(f"{program}-fixed", fixed, at_last_replica=set()):
        assert (failures, harms(record)) == ({PORT: {}}, {})
        assert 1000 < record["status"]["traffic"]["lastConnectionMs"] < seconds * 1000


def with_admin(name, mode, **options):
    """The container `app` stops as `mode` says. Beside it, `admin` serves ADMIN_PORT and exits at once."""
    manifest = server(name, [*NODE_JS, mode], **options, **PROBED)
    [admin] = server(name, [*NODE_JS, "exit"], env={"PORT": ADMIN_PORT},
                     readinessProbe={"tcpSocket": {"port": ADMIN_PORT}, "periodSeconds": 1})["spec"]["containers"]
    manifest["spec"]["containers"].append({**admin, "name": "admin"})
    return manifest


def test_of_two_containers_only_the_one_that_broke_connections_is_named(capture):
    manifest_of = functools.partial(with_admin, mode="drain", lifecycle=sleeps(6))
    stops = replace_under_load("one-of-two", manifest_of, (PORT, ADMIN_PORT))
    assert_counts_are_the_clients_own(stops)
    assert any(harms(record) for record, _ in stops)
    for record, failures in stops:
        assert failures[PORT].keys() <= {"unreachable"}
        for harm in record["status"]["harms"]:
            assert harm["container"] == "admin" and f"port {ADMIN_PORT}" in harm["detail"]


@pytest.mark.full
def test_the_counts_of_two_ports_add_up(capture):
    stops = replace_under_load("both", functools.partial(with_admin, mode="exit"), (PORT, ADMIN_PORT))
    assert all(failures[port] for _, failures in stops for port in failures)
    assert_counts_are_the_clients_own(stops)


def test_a_node_groups_the_harms_of_its_pods(capture):
    pods = start_pods(*(pod(f"drained-{i}", lifecycle=pre_stop(["false"])) for i in range(2)))
    kubectl("cordon", NODE)
    stop(pods)
    wait_for(lambda: [(harm["code"], harm["count"], len(harm["pods"]))
                      for harm in why(f"node/{NODE}")["status"]["harms"]] == [("HookFailed", 2, 2)])
    kubectl("uncordon", NODE)
    wait_for(lambda: pinned("ebb_connections") == [])


def test_the_capture_replays_to_the_same_records(capture, records):
    agent, path = capture
    agent.stop()
    assert_replays(path, records.values(), "harms.jsonl.gz")


def test_connection_tracing_can_be_switched_off(capture):
    if capture[0].running:
        capture[0].stop()
    with Agent("--no-connections"):
        [record] = stop(start_pods(pod("untraced"))).values()
        assert "connections" not in api.get("NodeTracer", NODE)["status"]["sees"]
    assert "connections" not in record["status"]["traffic"]
    assert "not watched" in ebb("why", "pod/untraced")
