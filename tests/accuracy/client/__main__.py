"""The client that runs in a pod, and writes down how each of its requests ended.

It notes `ready` once the server answers, sends nothing while the file `quiet` exists, and notes `done` after the file
`end` has appeared and its last request has ended.
"""

import argparse
import contextlib
import threading
import time
from pathlib import Path

from .protocols import PROTOCOLS, Call, Closed, Server

RETRY_SECONDS = 0.2


class Client:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.server = Server(options.address, options.port, options.host)
        self.ledger: Path = options.ledger

    def note(self, line: str) -> None:
        with self.ledger.open("a") as file:
            file.write(line + "\n")

    def is_told(self, cue: str) -> bool:
        return self.ledger.with_name(cue).exists()

    def connect(self) -> contextlib.AbstractContextManager[Call]:
        return PROTOCOLS[self.options.protocol](self.server)

    def await_server(self) -> None:
        """A new Service takes a moment to reach kube-proxy and the ingress."""
        while True:
            try:
                with self.connect() as call:
                    return call(0)
            except Exception as error:
                print("waiting for the server:", repr(error), flush=True)
                time.sleep(RETRY_SECONDS)

    def use_connection(self, keep: bool) -> None:
        try:
            with self.connect() as call:
                while True:
                    call(self.options.seconds)
                    self.note("ok")
                    if not keep or self.is_told("end"):
                        return
                    time.sleep(self.options.pause)
        except Closed:
            pass
        except Exception as error:
            self.note("failed " + " ".join(repr(error).split()))

    def keep_connection(self) -> None:
        while not self.is_told("end"):
            self.use_connection(keep=True)
            time.sleep(RETRY_SECONDS)

    def run(self) -> None:
        self.await_server()
        for _ in range(self.options.connections):
            threading.Thread(target=self.keep_connection).start()
            # Out of step, so that they never all pause at once.
            time.sleep(self.options.seconds / self.options.connections)
        self.note("ready")
        while self.options.rate and not self.is_told("end"):
            if not self.is_told("quiet"):
                threading.Thread(target=self.use_connection, args=[False]).start()
            time.sleep(1 / self.options.rate)
        for thread in threading.enumerate():
            if thread is not threading.current_thread() and not thread.daemon:
                thread.join()
        self.note("done")


def main() -> None:
    parser = argparse.ArgumentParser(description="accuracy.case.Load explains the options.")
    types = {"ledger": Path, "protocol": str, "address": str, "port": int, "host": str, "seconds": float, "rate": float,
             "connections": int, "pause": float}
    for name, kind in types.items():
        parser.add_argument(f"--{name}", type=kind, required=True)
    Client(parser.parse_args()).run()


main()
