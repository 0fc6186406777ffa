"""A Python program whose signal handler blocks. It keeps its listener open. The argument names a function here."""

import contextlib
import ctypes
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time

from notes import FIXED, note


def drain():
    listener.accept()[0].recv(1)


def connect():
    # A full backlog drops the SYN, as a peer that has gone does.
    with socket.create_server(("127.0.0.1", 5432), backlog=0) as full, socket.create_connection(full.getsockname()):
        with contextlib.suppress(OSError):
            socket.create_connection(full.getsockname(), 0.1 if FIXED else 3)


def child():
    subprocess.run(["sleep", "3"], check=True)


def throttled():
    until = time.process_time() + 0.15
    while time.process_time() < until:
        pass


def timer():
    time.sleep(3)


def timer_then_cpu():
    time.sleep(4)
    until = time.monotonic() + 1.5
    while time.monotonic() < until:
        pass


def allocate():
    bytearray(b"x" * (96 << 20))


def segv():
    ctypes.string_at(0)


def fail():
    sys.exit("the flush failed")


def write():
    with open("/data/journal", "wb", buffering=0) as journal:
        journal.write(b"x")


def on_term(*_):
    note("term")
    globals()[sys.argv[1]]()
    note("exit")
    os._exit(0)


if sys.argv[1] == "pool":
    with multiprocessing.Pool(2) as pool:
        if FIXED:
            signal.signal(signal.SIGTERM, lambda *_: (pool.terminate(), note("exit"), os._exit(0)))
        note("ready")
        pool.map(time.sleep, [999, 999])
listener = socket.create_server(("", 8080))
signal.signal(signal.SIGTERM, on_term)
note("ready")
signal.pause()
