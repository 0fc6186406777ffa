"""Each protocol opens a connection, and yields a function that makes one request which lasts so many seconds.

A request has failed if that function raises anything but `Closed`. Nothing is retried. The libraries are imported
where they are used, because the small root has none of them.
"""

import functools
import http.client
import select
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from typing import Any, NamedTuple

Call = Callable[[float], None]

# How long a new connection or a datagram may go unanswered, and how much longer than asked a request may last.
CONNECT_TIMEOUT = 3
TIMEOUT = 8


class Server(NamedTuple):
    address: str
    port: int
    host: str  # the name by which the ingress routes


class Closed(Exception):
    """The server ended the connection, and nothing was lost. The client connects again."""


class WrongAnswer(Exception):
    pass


def expect(answer: object, wanted: object) -> None:
    if answer != wanted:
        raise WrongAnswer(answer)


def dial(server: Server) -> socket.socket:
    return socket.create_connection((server.address, server.port), CONNECT_TIMEOUT)


def stay_idle(connection: Any, seconds: float) -> None:
    """As a pool does, takes anything that the server sends unasked for the end of the connection."""
    if select.select([connection], [], [], seconds)[0]:
        raise Closed


def get(connection: socket.socket, server: Server, seconds: float) -> bool:
    """Returns whether the server keeps the connection open."""
    connection.settimeout(seconds + TIMEOUT)
    connection.sendall(f"GET /{seconds * 1000:.0f} HTTP/1.1\r\nHost: {server.host}\r\n\r\n".encode())
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        response.read()
        expect(response.status, 200)
        return not response.will_close


@contextmanager
def plain_http(server: Server) -> Iterator[Call]:
    with dial(server) as connection:
        reusable = True

        def call(seconds: float) -> None:
            nonlocal reusable
            if not reusable:
                raise Closed
            stay_idle(connection, 0)
            reusable = get(connection, server, seconds)
        yield call


@functools.cache
def tls_context() -> ssl.SSLContext:
    return ssl.create_default_context(cafile="/compiled/tls.crt")


@contextmanager
def https(server: Server) -> Iterator[Call]:
    with tls_context().wrap_socket(dial(server), server_hostname="app") as connection:
        def call(seconds: float) -> None:
            get(connection, server, seconds)
        yield call


@functools.cache
def channel_to(server: Server) -> Any:
    import grpc
    return grpc.insecure_channel(f"{server.address}:{server.port}", [("grpc.max_reconnect_backoff_ms", 500)])


@contextmanager
def grpc_stream(server: Server) -> Iterator[Call]:
    """All calls share one HTTP/2 connection."""
    wait = channel_to(server).unary_unary("/Corpus/Wait")
    yield lambda seconds: expect(wait(str(seconds).encode(), timeout=seconds + TIMEOUT), b"ok")


@contextmanager
def web_socket(server: Server) -> Iterator[Call]:
    """A request is the wait for the next message. Only a close frame ends the session in order."""
    import websocket
    with dial(server) as connection:
        session = websocket.create_connection(f"ws://{server.address}", socket=connection)
        session.settimeout(TIMEOUT)

        def call(_: float) -> None:
            if session.recv_data()[0] == websocket.ABNF.OPCODE_CLOSE:
                raise Closed
        yield call


@contextmanager
def dns(server: Server) -> Iterator[Call]:
    query = b"id\1\0\0\1\0\0\0\0\0\0" + b"\3app\4test\0" + b"\0\1\0\1"
    with socket.socket(type=socket.SOCK_DGRAM) as resolver:
        resolver.settimeout(CONNECT_TIMEOUT)
        resolver.connect((server.address, server.port))

        def call(_: float) -> None:
            resolver.send(query)
            expect(resolver.recv(512)[:2], b"id")
        yield call


def postgres(server: Server) -> Any:
    import psycopg2
    return psycopg2.connect(host=server.address, port=server.port, user="postgres", connect_timeout=TIMEOUT)


@contextmanager
def transaction(server: Server) -> Iterator[Call]:
    with closing(postgres(server)) as session:
        def call(seconds: float) -> None:
            session.cursor().execute("SELECT 1")
            time.sleep(seconds)
            session.commit()
        yield call


@contextmanager
def idle_session(server: Server) -> Iterator[Call]:
    with closing(postgres(server)) as session:
        yield functools.partial(stay_idle, session)


@contextmanager
def idle_connection(server: Server) -> Iterator[Call]:
    with dial(server) as connection:
        yield functools.partial(stay_idle, connection)


@contextmanager
def push_job(server: Server) -> Iterator[Call]:
    """Adds a job of that many seconds to a list in Redis."""
    with dial(server) as connection:
        def call(seconds: float) -> None:
            connection.settimeout(TIMEOUT)
            connection.sendall(f"RPUSH jobs {seconds}\r\n".encode())
            expect(connection.recv(64)[:1], b":")
        yield call


@contextmanager
def await_job(server: Server) -> Iterator[Call]:
    """Blocks on an empty list in Redis. A consumer that is cut off has lost nothing."""
    with dial(server) as connection:
        def call(seconds: float) -> None:
            stay_idle(connection, 0)
            connection.settimeout(seconds + TIMEOUT)
            connection.sendall(f"BLPOP empty {seconds + 0.01}\r\n".encode())
            with suppress(ConnectionResetError):
                if connection.recv(64):
                    return
            raise Closed
        yield call


@contextmanager
def set_noreply(server: Server) -> Iterator[Call]:
    """Stores one value in memcached, which sends no answer, and then keeps the connection."""
    with dial(server) as connection:
        connection.sendall(b"set key 0 0 1 noreply\r\n1\r\n")
        yield functools.partial(stay_idle, connection)


PROTOCOLS: dict[str, Callable[[Server], AbstractContextManager[Call]]] = {
    "http": plain_http, "https": https, "grpc": grpc_stream, "websocket": web_socket, "dns": dns,
    "transaction": transaction, "idle-session": idle_session, "idle": idle_connection, "push-job": push_job,
    "await-job": await_job, "noreply": set_noreply,
}
