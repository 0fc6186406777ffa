"""An OTLP/HTTP collector inside the lab. OpenTelemetry's own classes decode what it receives."""

import gzip
import http.server
import json
import subprocess
import threading

from .commands import run
from .lab import ADDRESS, REPO

DECODE = """
import sys
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
request = ExportTraceServiceRequest.FromString(sys.stdin.buffer.read())
size = request.ByteSize()
request.DiscardUnknownFields()
assert request.ByteSize() == size, "a field has an unknown number or the wrong type"
print(MessageToJson(request))
"""
REJECT = """
import sys
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
response = ExportTraceServiceResponse(partial_success={"rejected_spans": 1, "error_message": "too old"})
sys.stdout.buffer.write(response.SerializeToString())
"""


def _python(script, data=b""):
    python = run(REPO / "tools/fetch", "otlp").stdout.strip() + "/env/bin/python"
    return subprocess.check_output([python, "-c", script], input=data)


def partial_success():
    return _python(REJECT)


def attributes(message):
    pairs = [(each["key"], *each["value"].values()) for each in message.get("attributes", [])]
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(self)
        self.server.answering.wait()
        status, answer = self.server.script.pop(0) if self.server.script else (200, b"")
        if status == 200:
            self.server.accepted += gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


class Collector(http.server.ThreadingHTTPServer):
    """`script` has the status and the body of its next answers. It holds each answer while `answering` is clear."""

    def __init__(self, tls=None):
        super().__init__((ADDRESS, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{ADDRESS}:{self.server_port}"
        self.requests, self.script, self.accepted, self.answering = [], [], b"", threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def traces(self):
        """The resource's attributes and the spans of each accepted trace."""
        return [(attributes(each["resource"]), each["scopeSpans"][0]["spans"])
                for each in json.loads(_python(DECODE, self.accepted)).get("resourceSpans", [])]
