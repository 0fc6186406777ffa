"""The agent and the controller behind an API server that misbehaves: no missed deletion, no busy loop, no stampede."""

import base64
import contextlib
import itertools
import json
import random
import re
import time
import urllib.request
from urllib.parse import parse_qs, urlsplit

import pytest

from harness import (NODE, Agent, Controller, api, causes, chart, holds_for, lab, pod, record_of, run, start_pods,
                     wait_for, wait_until_gone)
from harness.agents import LISTEN, metric
from harness.colocation import bare_node
from harness.proxy import Proxy

WATCHES = r"^/api/v1/(pods|nodes)\?.*watch=true"
LISTS = r"^/api/v1/(pods|nodes)\?.*limit="
RECORDS = "/apis/ebbtrace.io/v1alpha1/podteardowns"
STREAMS = set(itertools.product(["ebb-agent", "ebb-controller"], ["pods", "nodes"]))
SHORTEST_BACKOFF = 0.4

names = (f"n{number}" for number in itertools.count())


def by_stream(requests):
    """By program and resource."""
    streams = {stream: [] for stream in STREAMS}
    for request in requests:
        program, resource = request.headers["User-Agent"].partition("/")[0], urlsplit(request.path).path.split("/")[-1]
        streams[program, resource].append(request)
    return streams


def pauses(requests):
    return [later.at - earlier.at for earlier, later in zip(requests, requests[1:])]


def assert_backs_off(fault):
    """Only lower bounds, which a busy machine cannot break."""
    for requests in by_stream(fault.hits).values():
        assert all(pause >= min(SHORTEST_BACKOFF * 2**n, 15) for n, pause in enumerate(pauses(requests)))


def each_stream_meets(fault, times=1):
    wait_for(lambda: min(map(len, by_stream(fault.hits).values())) >= times, timeout=120)


def deleted_nodes():
    return {record["spec"]["node"]["uid"] for record in api.list("NodeTeardown")
            if record["status"].get("outcome") == "Deleted"}


class Stage:
    """Both programs behind one proxy, and things for them to miss."""

    def __init__(self, proxy, agent, controller, spare_pods):
        self.proxy, self.agent, self.controller, self._spare_pods = proxy, agent, controller, spare_pods
        self.began = time.monotonic()

    def known_nodes(self, count):
        nodes = [api.create(bare_node(next(names))) for _ in range(count)]
        for node in nodes:
            wait_for(lambda: api.get("NodeSLO", node["metadata"]["name"]))
        return nodes

    def spare_pod(self):
        if not self._spare_pods:
            self._spare_pods += start_pods(*(pod(next(names), spec={"nodeName": NODE}) for _ in range(6)))
        return self._spare_pods.pop()

    @contextlib.contextmanager
    def deletions(self):
        """Yields a function that deletes a pod and two Nodes, and reuses two names. In the end all must be known."""
        leaving, (gone, reborn) = self.spare_pod(), self.known_nodes(2)
        wait_for(lambda: all(self.since_start(WATCHES).values()))
        namesakes = []

        def happen():
            for each in (gone, reborn, leaving):
                api.delete(each)
            namesakes.append(api.create(bare_node(reborn["metadata"]["name"])))
            wait_until_gone(leaving)
            namesakes.append(api.create(pod(leaving["metadata"]["name"], spec={"nodeName": NODE})))

        yield happen
        assert record_of(leaving, timeout=150)["status"]["evidence"] != "ApiOnly"
        wait_for(lambda: {gone["metadata"]["uid"], reborn["metadata"]["uid"]} <= deleted_nodes(), timeout=150)
        wait_for(lambda: not api.get("NodeSLO", gone["metadata"]["name"]))
        assert api.get("NodeSLO", reborn["metadata"]["name"])
        assert namesakes[0]["metadata"]["uid"] not in deleted_nodes()
        assert not api.get("PodTeardown", namesakes[1]["metadata"]["uid"])

    def owns(self, request):
        """The proxy learns that an earlier test's watch has been left only when it has more to send."""
        return request.at > self.began

    def since_start(self, path):
        return by_stream(filter(self.owns, self.proxy.requests("GET", path)))

    def relists(self):
        return {stream: sum("continue=" not in request.path for request in requests) - 1
                for stream, requests in self.since_start(LISTS).items()}

    def assert_relisted(self, times):
        wait_for(lambda: self.relists() == dict.fromkeys(STREAMS, times), f"{times} relists of each", timeout=90)

    @contextlib.contextmanager
    def gap(self):
        with self.proxy.hanging("GET", WATCHES) as held:
            self.proxy.sever("GET", WATCHES)
            each_stream_meets(held)
            yield


@pytest.fixture(scope="module")
def cast(crds):
    with Proxy() as proxy:
        programs = proxy.route(Agent()), proxy.route(Controller(LISTEN, enable=["slo"]))
        for program in programs:
            config = json.loads(program.kubeconfig.read_text())
            (program.folder / "token").write_text(config["users"][0]["user"]["token"])
            config["users"][0]["user"] = {"tokenFile": "token"}
            program.kubeconfig.write_text(json.dumps(config))
        yield proxy, *programs, []


@pytest.fixture
def stage(cast):
    """Started afresh, so that no test inherits another's backoff."""
    staged = Stage(*cast)
    with staged.agent, staged.controller:
        yield staged
        assert staged.agent.running and staged.controller.running


@pytest.mark.parametrize("form", ["event", "status"])
def test_410_costs_one_list_which_finds_what_the_gap_hid(stage, form):
    def from_before_the_cache(request):
        """The server's own answer is 200, and then an ERROR event. Its cache of pods is too young to forget."""
        request.path = f"{RECORDS}?watch=true&resourceVersion=1"
        request.headers["Authorization"] = "Bearer " + (stage.controller.folder / "token").read_text()

    expiry = (stage.proxy.rewriting(from_before_the_cache, "GET", WATCHES) if form == "event"
              else stage.proxy.answering(410, "GET", WATCHES))
    with stage.deletions() as happen:
        with stage.proxy.hanging("GET", LISTS) as relists, expiry as fault:
            with stage.gap():
                happen()
            each_stream_meets(relists)
    assert {request.status for request in fault.hits} == {200 if form == "event" else 410}
    stage.assert_relisted(1)


# The client returns an error after ten tries, and the watch's own backoff must then obey the header too.
@pytest.mark.parametrize("tries", [3, pytest.param(12, marks=pytest.mark.full)])
def test_429_is_waited_out_without_a_list(stage, tries):
    with stage.deletions() as happen, stage.proxy.answering(429, "GET", WATCHES, retry_after=1) as fault:
        stage.proxy.sever("GET", WATCHES)
        each_stream_meets(fault)
        happen()
        each_stream_meets(fault, times=tries)
    assert all(min(pauses(requests)) >= 1 for requests in by_stream(fault.hits).values())
    stage.assert_relisted(0)


@pytest.mark.parametrize("trouble", [503, *(pytest.param(each, marks=pytest.mark.full) for each in (500, 504, "cut"))])
def test_a_failing_watch_backs_off_and_resumes_without_a_list(stage, trouble):
    failing = (stage.proxy.cutting(100, "GET", WATCHES) if trouble == "cut"
               else stage.proxy.answering(trouble, "GET", WATCHES))
    with stage.deletions() as happen, failing as fault:
        fault.only = stage.owns
        stage.proxy.sever("GET", WATCHES)
        happen()
        wait_for(lambda: len(by_stream(fault.hits)["ebb-agent", "pods"]) >= 3)
    assert_backs_off(fault)
    stage.assert_relisted(0)


def test_a_watch_that_keeps_ending_in_mid_event_loses_none(stage):
    ends, chance = {}, random.Random(1)
    with stage.proxy.cutting(lambda request: ends.setdefault(request.at, chance.randrange(3000, 9000)),
                             "GET", r"^/api/v1/nodes\?watch", politely=True) as fault:
        fault.only = stage.owns
        nodes = stage.known_nodes(12)
        for node in nodes:
            api.delete(node)
        wait_for(lambda: {node["metadata"]["uid"] for node in nodes} <= deleted_nodes(), timeout=120)
    assert len(fault.hits) >= 3
    stage.assert_relisted(0)


def with_a_forgotten_token(request):
    """The token is the server's own JSON, and says at which revision of etcd the list began.

    The server's cache of Nodes can be as old as that revision, and would answer. That of a CRD never is.
    """
    text = parse_qs(urlsplit(request.path).query)["continue"][0]
    token = json.dumps({**json.loads(base64.urlsafe_b64decode(text + "==")), "rv": 1}).encode()
    request.path = f"{RECORDS}?limit=1&continue={base64.urlsafe_b64encode(token).decode().rstrip('=')}"


def test_an_expired_continue_token_starts_the_list_again_and_half_a_list_deletes_nothing(stage):
    # etcd forgets old revisions by itself only every five minutes.
    with contextlib.suppress(urllib.error.HTTPError):
        urllib.request.urlopen("http://127.0.0.1:2379/v3/kv/compaction", b'{"revision": 2}').close()
    gone, *staying = stage.known_nodes(3)

    def in_small_pages(request):
        request.path = re.sub(r"limit=\d+", "limit=1" if expiring else "limit=10", request.path)
        if expiring and "continue=" in request.path:
            with_a_forgotten_token(request)

    expiring, watch = True, r"^/api/v1/nodes\?watch"
    with stage.proxy.rewriting(in_small_pages, "GET", r"^/api/v1/nodes\?limit") as pages:
        with stage.proxy.answering(410, "GET", watch) as expiry:
            stage.proxy.sever("GET", watch)
            wait_for(lambda: expiry.hits and pages.hits)
        api.delete(gone)
        wait_for(lambda: len(pages.hits) > 8)
        expiring = False
        wait_for(lambda: gone["metadata"]["uid"] in deleted_nodes())
    assert [request.status for request in pages.hits[:8]] == [200, 410] * 4
    assert pauses(pages.hits)[7] >= SHORTEST_BACKOFF
    assert not {node["metadata"]["uid"] for node in staying} & deleted_nodes()


def test_a_rotated_token_is_read_at_the_first_401(stage):
    def revoked(request):
        if request.headers["Authorization"] in old:
            request.headers["Authorization"] = "Bearer revoked"

    programs, began = (stage.agent, stage.controller), time.monotonic()
    old = {"Bearer " + (program.folder / "token").read_text() for program in programs}
    with contextlib.ExitStack() as lasting, stage.deletions() as happen:
        for program in programs:
            (program.folder / "new").write_text(api.token_for(program.name, chart.NAMESPACE))
            (program.folder / "new").rename(program.folder / "token")
        fault = lasting.enter_context(stage.proxy.rewriting(revoked))
        stage.proxy.sever("GET", WATCHES)
        happen()
    rejected = [request for request in fault.hits if request.status == 401]
    # Each reads its file once a minute anyway.
    assert rejected or time.monotonic() - began > 30
    assert len(rejected) <= 8 and "rejected the credentials" not in stage.agent.log() + stage.controller.log()
    stage.assert_relisted(0)


def test_no_object_that_the_server_stores_blinds_a_watch_or_a_start(stage):
    fields = {}
    for _ in range(300):
        fields = {"f:a": fields}
    owner = {"manager": "m", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields}
    deep, (node,) = stage.spare_pod(), stage.known_nodes(1)
    assert json.dumps(api.patch(deep, {"metadata": {"managedFields": [owner]}})).count("f:a") == 300
    slo = api.patch(api.get("NodeSLO", node["metadata"]["name"]), {"spec": {"extensions": {"n": 1e20}}})
    assert slo["spec"]["extensions"] == {"n": 10**20}
    wait_for(lambda: metric("ebb_api_trimmed_replies_total") >= 2)
    stage.assert_relisted(0)
    for program in (stage.agent, stage.controller):
        program.stop()
        program.start()
    api.delete(deep, grace=0)
    api.delete(node)
    record_of(deep, state=None)
    wait_until_gone(slo)


@pytest.mark.full
def test_a_restarted_server_has_forgotten_the_gap(stage):
    server = lab.component("kube-apiserver")
    with stage.deletions() as happen, stage.gap():
        happen()
        server.kill()
        server.start()
        wait_for(lambda: run("kubectl", "get", "--raw=/readyz"), timeout=120)
    wait_for(lambda: all(stage.relists().values()), timeout=90)


@pytest.mark.full
def test_an_event_over_the_limit_is_passed_by_one_list(stage):
    def bloated(piece):
        return b" " * (17 << 20) + piece if b"bloat" in piece else piece

    with stage.proxy.editing(bloated, "GET", WATCHES), stage.deletions() as happen:
        with stage.gap():
            for each in (stage.spare_pod(), api.get("Node", NODE)):
                api.patch(each, {"metadata": {"labels": {"bloat": "yes"}}})
                api.patch(each, {"metadata": {"labels": {"bloat": None}}})
            happen()
    stage.assert_relisted(1)
    assert "over the limit of 16384 KiB" in stage.agent.log()


@pytest.mark.full
def test_pods_too_large_for_one_page_are_listed_in_smaller_ones(cast):
    proxy, _, controller, _ = cast
    # Together they exceed the limit of 32 MiB for a reply, even as protobuf. etcd stores at most 1.5 MiB for each.
    large = [api.create(pod(next(names), args=["x" * 1_300_000], spec={"nodeName": "far"})) for _ in range(27)]
    with controller:
        assert proxy.requests("GET", r"^/api/v1/pods\?limit=7")
        for each in large:
            api.delete(each, grace=0)
        for each in large:
            record_of(each, state=None)


@pytest.mark.full
@pytest.mark.parametrize("politely", [False, True])
def test_a_list_that_is_cut_anywhere_deletes_nothing(stage, politely):
    staying, chance, ends = stage.known_nodes(2), random.Random(2), {}
    with stage.deletions() as happen:
        with stage.proxy.cutting(lambda request: ends.setdefault(request.at, chance.randrange(1000)),
                                 "GET", LISTS, politely) as fault:
            with stage.proxy.answering(410, "GET", WATCHES):
                stage.proxy.sever("GET", WATCHES)
                each_stream_meets(fault)
            happen()
            each_stream_meets(fault, times=3)
    assert_backs_off(fault)
    assert not {node["metadata"]["uid"] for node in staying} & deleted_nodes()


@pytest.mark.full
def test_a_server_that_answers_every_watch_with_410_is_listed_ever_more_rarely(stage):
    with stage.proxy.answering(410, "GET", WATCHES) as fault:
        stage.proxy.sever("GET", WATCHES)
        each_stream_meets(fault, times=5)
    assert_backs_off(fault)
    assert all(stage.relists()[stream] <= len(hits) for stream, hits in by_stream(fault.hits).items())


@pytest.mark.full
def test_a_watch_that_goes_silent_for_good_is_replaced_without_a_list(stage):
    with contextlib.ExitStack() as for_good, stage.deletions() as happen:
        struck = time.monotonic()
        for_good.enter_context(stage.proxy.silent("GET", WATCHES, only=lambda request: request.at < struck))
        happen()
    stage.assert_relisted(0)


@pytest.mark.full
@pytest.mark.parametrize("loss", ["silent", "cut", 429, 500])
def test_a_write_whose_answer_is_lost_or_refused_makes_one_record(stage, loss):
    leaving, writes = stage.spare_pod(), ("POST", "/podteardowns")
    faults = {"silent": stage.proxy.silent(*writes), "cut": stage.proxy.cutting(10, *writes),
              429: stage.proxy.answering(429, *writes, retry_after=2), 500: stage.proxy.answering(500, *writes)}
    with faults[loss] as fault:
        api.delete(leaving)
        wait_for(lambda: len(fault.hits) >= (5 if loss == 500 else 2), timeout=120)
    assert all(pause >= (2 if loss == 429 else 0.05 * 2**n) for n, pause in enumerate(pauses(fault.hits)[:6]))
    record = record_of(leaving)
    assert record["status"]["evidence"] == "Kernel" and "SignalIgnored" not in causes(record)
    holds_for(3, lambda: api.refresh(record)["status"] == record["status"])
