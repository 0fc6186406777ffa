"""grpc_server.py GRACE: on SIGTERM, gives the open calls that many seconds."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc


def wait(seconds: bytes, call: Any) -> bytes:
    cancelled = threading.Event()
    call.add_callback(cancelled.set)
    cancelled.wait(float(seconds))
    return b"ok"


service = grpc.method_handlers_generic_handler("Corpus", {"Wait": grpc.unary_unary_rpc_method_handler(wait)})
server = grpc.server(ThreadPoolExecutor(32), [service])
server.add_insecure_port("0.0.0.0:8080")
signal.signal(signal.SIGTERM, lambda *_: server.stop(float(sys.argv[1])))
server.start()
server.wait_for_termination()
