# lab: --no-kubelet
"""The controller sends finished teardowns to an OpenTelemetry collector."""

import base64
import json
import os
import ssl
import uuid
from datetime import datetime

import pytest

from harness import REPO, Controller, api, lab, phases, wait_for
from harness.agents import metric
from harness.collector import Collector, attributes, partial_success
from harness.colocation import seconds_ago

PORT = 9465
HARM = {"code": "RequestsCut", "count": 3, "basis": "Inferred", "detail": "3 were cut", "fix": "Finish them."}


def exporting_to(url, **variables):
    controller = Controller(f"--listen=127.0.0.1:{PORT}")
    controller.environment = {**os.environ, "OTEL_EXPORTER_OTLP_ENDPOINT": url, **variables}
    return controller


def finish(kind="podteardown", **status):
    record = json.loads((REPO / f"tests/formats/v1/{kind}.json").read_text())
    uid = str(uuid.uuid4())
    record["spec"]["pod" if kind == "podteardown" else "node"]["uid"] = uid
    record["spec"].get("pod", {})["namespace"] = "default"
    record["status"] |= {"startedAt": seconds_ago(60), **status}
    return api.create({**record, "metadata": {"name": uid}})


def sent():
    return metric("ebb_otlp_spans_sent_total", PORT)


def dropped(reason):
    return metric("ebb_otlp_spans_dropped_total", PORT, reason=reason)


@pytest.fixture
def collector(crds):
    with Collector() as running:
        yield running
    api.request("DELETE", "/apis/ebbtrace.io/v1alpha1/podteardowns")


def test_a_pod_is_a_trace_and_a_drain_links_to_it(collector):
    with exporting_to(collector.url + "/base", OTEL_EXPORTER_OTLP_HEADERS="X-Tenant=a%20b",
                      OTEL_EXPORTER_OTLP_COMPRESSION="gzip", OTEL_RESOURCE_ATTRIBUTES="k8s.cluster.name=prod"):
        record = finish(harms=[HARM])
        spec, status = record["spec"], record["status"]
        drain = finish("nodeteardown", pods=[{**spec["pod"], "startMs": 0, "endMs": 5, "critical": True}])
        wait_for(lambda: sent() == 2 + len(phases(record)) + len(phases(drain)))
    request = collector.requests[0]
    assert (request.path, request.headers["X-Tenant"]) == ("/base/v1/traces", "a b")
    assert request.headers["Content-Type"] == "application/x-protobuf"

    (_, [node, *_]), (resource, [root, *steps]) = sorted(collector.traces(), key=lambda trace: trace[1][0]["name"])
    assert resource == {
        "service.name": "ebbtrace", "k8s.cluster.name": "prod", "k8s.namespace.name": spec["pod"]["namespace"],
        f"k8s.{spec['workload']['kind'].lower()}.name": spec["workload"]["name"],
        **{f"k8s.{kind}.{field}": spec[kind][field] for kind in ("pod", "node") for field in ("name", "uid")}}
    assert [len(base64.b64decode(root[key])) for key in ("traceId", "spanId")] == [16, 8]
    assert len({span["spanId"] for span in [root, *steps]}) == 1 + len(steps) and node["traceId"] != root["traceId"]

    cursor = int(datetime.fromisoformat(status["startedAt"]).timestamp()) * 10**9
    assert int(root["startTimeUnixNano"]) == cursor
    for span, (name, millis) in zip(steps, phases(record).items(), strict=True):
        assert (span["name"], span["traceId"], span["parentSpanId"]) == (name, root["traceId"], root["spanId"])
        assert [int(span[f"{edge}TimeUnixNano"]) for edge in ("start", "end")] == [cursor, cursor + millis * 10**6]
        cursor += millis * 10**6
    assert int(root["endTimeUnixNano"]) == cursor

    assert [event["name"] for event in root["events"]] == [*(each["code"] for each in status["causes"]), "RequestsCut"]
    assert attributes(root["events"][-1]).items() >= {("ebbtrace.count", "3"), ("ebbtrace.fix", "Finish them.")}
    assert root["status"]["code"] == "STATUS_CODE_ERROR"
    assert attributes(root)["error.type"] == status["causes"][0]["code"]
    assert [(link["traceId"], link["spanId"]) for link in node["links"]] == [(root["traceId"], root["spanId"])]


def test_a_collector_that_hangs_delays_nothing_and_gets_the_traces_later(collector):
    collector.answering.clear()
    collector.script = [(503, b"<html>")]
    with exporting_to(collector.url, OTEL_EXPORTER_OTLP_TIMEOUT="0") as controller:
        first = finish(causes=[])
        wait_for(lambda: collector.requests)
        second = finish()
        uid = second["metadata"]["name"]
        wait_for(lambda: controller.exported(uid) and
                 any(event["involvedObject"].get("uid") == uid for event in api.list("Event")))
        assert (len(collector.requests), sent()) == (1, 0)
        collector.answering.set()
        wait_for(lambda: sent() == 2 + len(phases(first)) + len(phases(second)))
    assert ["status" in spans[0] for _, spans in collector.traces()] == [False, True]


def test_after_an_orderly_stop_the_next_leader_sends_what_is_left_and_nothing_twice(collector):
    collector.answering.clear()
    # A request that times out is rightly sent again, so the first must wait however long the records take to make.
    with exporting_to(collector.url, OTEL_EXPORTER_OTLP_TIMEOUT="0") as leader:
        names = [finish()["metadata"]["name"]]
        wait_for(lambda: collector.requests)
        names += [finish()["metadata"]["name"] for _ in range(150)]
        wait_for(lambda: leader.exported(names[-1]))
        assert "ebbtrace.io/exported" not in api.get("PodTeardown", names[0])["metadata"].get("labels", {})
        leader.process.terminate()
        wait_for(lambda: metric("ebb_queue_depth", PORT, queue="announce") == 0)
        collector.answering.set()
        assert leader.process.wait(timeout=30) == 0
    with exporting_to(collector.url) as successor:
        wait_for(lambda: not api.list("PodTeardown", labelSelector="!ebbtrace.io/exported"), timeout=60)
    assert sorted(resource["k8s.pod.uid"] for resource, _ in collector.traces()) == sorted(names)
    assert [len(leader.exported(name) + successor.exported(name)) for name in names] == [1] * len(names)


def test_what_the_collector_rejects_is_counted_and_not_sent_again(collector):
    collector.script = [(200, partial_success()), (400, b"")]
    with exporting_to(collector.url) as controller:
        spans = 1 + len(phases(finish()))
        wait_for(lambda: (sent(), dropped("rejected")) == (spans - 1, 1))
        finish()
        wait_for(lambda: dropped("rejected") == 1 + spans)
    assert len(collector.requests) == 2 and "too old" in controller.log() and "answered 400" in controller.log()


def test_tls_with_a_private_authority_and_a_client_certificate(crds):
    pki = lab.LAB / "pki"
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pki / "ca.crt")
    context.load_cert_chain(pki / "server.crt", pki / "server.key")
    context.verify_mode = ssl.CERT_REQUIRED
    files = {"CERTIFICATE": "ca.crt", "CLIENT_CERTIFICATE": "admin.crt", "CLIENT_KEY": "admin.key"}
    variables = {f"OTEL_EXPORTER_OTLP_{name}": str(pki / file) for name, file in files.items()}
    with Collector(context) as collector, exporting_to(collector.url, **variables):
        finish()
        wait_for(sent)
