"""A proxy on loopback in front of the lab's API server, for faults that a real one will not make on cue.

    with Proxy() as proxy, proxy.route(Controller()):
        with proxy.answering(429, "GET", "/api/v1/nodes/", retry_after=1) as fault:
            wait_for(lambda: fault.hits)

A fault lasts for its `with` block. It matches by method, and by a regular expression that is searched for
in the path and query. Callers are known by their bearer tokens: a client certificate cannot be passed on.
"""

import contextlib
import copy
import http.client
import http.server
import json
import re
import socket
import ssl
import threading
import time
from dataclasses import dataclass, field

from . import lab

HOP_BY_HOP = {"connection", "content-length", "host", "transfer-encoding"}


@dataclass
class Request:
    method: str
    path: str
    body: bytes
    headers: dict = field(default_factory=dict, repr=False)
    at: float = field(default_factory=time.monotonic)
    status: int = None

    def matches(self, method, path):
        return method in (None, self.method) and re.search(path, self.path)


@dataclass(eq=False)
class Fault:
    effect: str
    method: str
    path: str
    value: object = None
    only: object = None
    hits: list = field(default_factory=list)
    lifted: threading.Event = field(default_factory=threading.Event)


class Proxy:
    def __init__(self):
        self.port = 0
        self._requests = []
        self._faults = []
        self._server = None

    def __enter__(self):
        self._start()
        return self

    def __exit__(self, *_):
        self._stop()

    def route(self, program):
        """Points a program that is not yet running at this proxy, and returns it."""
        program.authorize()
        config = json.loads(program.kubeconfig.read_text())
        config["clusters"][0]["cluster"].update(
            {"server": f"https://127.0.0.1:{self.port}", "tls-server-name": "kubernetes.default.svc"})
        program.kubeconfig.write_text(json.dumps(config))
        return program

    def requests(self, method=None, path=""):
        """Those received so far, oldest first."""
        return [request for request in list(self._requests) if request.matches(method, path)]

    def answering(self, status, method=None, path="", retry_after=None):
        """The requests get that status, and never reach the server."""
        return self._fault("answer", method, path, (status, retry_after))

    def hanging(self, method=None, path="", only=None):
        """The requests wait here, and reach the server when the block ends."""
        return self._fault("hang", method, path, None, only)

    def cutting(self, after_bytes, method=None, path="", politely=False):
        """The server acts on the requests, but the connection breaks that far into a reply's body.

        `after_bytes` may be a function of the request. `politely`: HTTP says that the body is whole.
        """
        return self._fault("cut", method, path, (after_bytes, politely))

    def silent(self, method=None, path="", only=None):
        """Replies, those of open watches too, are held back until the block ends. `only` picks among requests."""
        return self._fault("silence", method, path, None, only)

    def rewriting(self, change, method=None, path=""):
        """`change` may alter the path and headers of the copy of a request that goes to the server."""
        return self._fault("rewrite", method, path, change)

    def editing(self, change, method=None, path=""):
        """Each piece of a reply's body goes through `change`."""
        return self._fault("edit", method, path, change)

    def sever(self, method=None, path=""):
        """Breaks the connections on which such a request is under way."""
        for connection, request in list(self._server.connections.items()):
            if request and request.matches(method, path):
                _break(connection)

    @contextlib.contextmanager
    def down(self):
        """Breaks every connection and refuses new ones."""
        self._stop()
        try:
            yield
        finally:
            self._start()

    @contextlib.contextmanager
    def _fault(self, *arguments):
        fault = Fault(*arguments)
        self._faults.append(fault)
        try:
            yield fault
        finally:
            self._faults.remove(fault)
            fault.lifted.set()

    def _start(self):
        self._server = _Server(self.port, self._requests, self._faults)
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def _stop(self):
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._server.connections):
            _break(connection)


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port, requests, faults):
        super().__init__(("127.0.0.1", port), _Handler)
        self.requests, self.faults, self.connections = requests, faults, {}
        self.upstream_tls = lab.tls(as_admin=False)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(lab.LAB / "pki/server.crt", lab.LAB / "pki/server.key")

    def get_request(self):
        plain, address = super().get_request()
        connection = self._tls.wrap_socket(plain, server_side=True, do_handshake_on_connect=False)
        self.connections[connection] = None
        return connection, address

    def close_request(self, request):
        self.connections.pop(request, None)
        super().close_request(request)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self._upstream = http.client.HTTPSConnection(lab.ADDRESS, context=self.server.upstream_tls)
        # Either side may hang up at any time, and the other then learns of it the same way.
        with contextlib.closing(self._upstream), contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    def log_message(self, *_):
        pass

    def _serve(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self._request = Request(self.command, self.path, body, _end_to_end(self.headers))
        self.server.requests.append(self._request)
        self.server.connections[self.connection] = self._request
        self._wait_out("hang")
        if fault := self._struck_by("answer"):
            self._answer(*fault.value)
        else:
            onward = copy.deepcopy(self._request)
            if fault := self._struck_by("rewrite"):
                fault.value(onward)
            self._upstream.request(onward.method, onward.path, body or None, onward.headers)
            self._relay(self._upstream.getresponse())
        self.server.connections[self.connection] = None

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _struck_by(self, effect):
        for fault in list(self.server.faults):
            if fault.effect == effect and self._request.matches(fault.method, fault.path):
                if fault.only and not fault.only(self._request):
                    continue
                if self._request not in fault.hits:
                    fault.hits.append(self._request)
                return fault
        return None

    def _wait_out(self, effect):
        while fault := self._struck_by(effect):
            fault.lifted.wait()

    def _answer(self, status, retry_after):
        message = f"the proxy answers {status}"
        body = json.dumps({"apiVersion": "v1", "kind": "Status", "code": status, "message": message}).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        self._begin(status, {**headers, **({"Retry-After": retry_after} if retry_after else {})})
        self.wfile.write(body)

    def _relay(self, response):
        self._wait_out("silence")
        self._begin(response.status, {**_end_to_end(response.headers), "Transfer-Encoding": "chunked"})
        sent = 0
        while piece := response.read1(65536):
            self._wait_out("silence")
            if edit := self._struck_by("edit"):
                piece = edit.value(piece)
            if cut := self._struck_by("cut"):
                self._cut(piece, sent, *cut.value)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            sent += len(piece)
        response.close()
        self.wfile.write(b"0\r\n\r\n")

    def _cut(self, piece, sent, after_bytes, politely):
        room = max((after_bytes(self._request) if callable(after_bytes) else after_bytes) - sent, 0)
        if len(piece) <= room:
            return
        if politely:
            self.wfile.write((b"%x\r\n%s\r\n" % (room, piece[:room]) if room else b"") + b"0\r\n\r\n")
        else:
            self.wfile.write(b"%x\r\n%s" % (len(piece), piece[:room]))
        raise ConnectionAbortedError

    def _begin(self, status, headers):
        self._request.status = status
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


def _break(connection):
    with contextlib.suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


def _end_to_end(headers):
    return {name: value for name, value in headers.items() if name.lower() not in HOP_BY_HOP}
