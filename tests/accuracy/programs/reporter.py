"""reporter.py held|new: 2 s after SIGTERM, calls Redis through the pod's proxy, on a connection of that kind."""

import signal
import socket
import sys
import time

from . import ledger


def dial() -> socket.socket:
    return socket.create_connection(("127.0.0.1", 8000), timeout=3)


def ping(connection: socket.socket) -> None:
    connection.sendall(b"PING\r\n")
    if connection.recv(64) != b"+PONG\r\n":
        raise ConnectionError("no answer")


def await_proxy() -> socket.socket:
    while True:
        try:
            ping(connection := dial())
            return connection
        except OSError:
            time.sleep(0.1)


def report(*_: object) -> None:
    time.sleep(2)
    try:
        ping(held if sys.argv[1] == "held" else dial())
        ledger.note("ok")
    except OSError as error:
        ledger.note(f"failed {error!r}")
    sys.exit()


held = await_proxy()
signal.signal(signal.SIGTERM, report)
ledger.ready()
signal.pause()
