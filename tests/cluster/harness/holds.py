"""Holds one step of a pod's start or stop on the real node, until the test lets it go."""

import contextlib
import hashlib
import http.server
import json
import os
import signal
import threading
from pathlib import Path

from . import node
from .commands import run
from .pods import WORKLOAD_LOGS
from .waiting import wait_for

# For `lab.cni_plugin`. It waits while the hold "ADD.NAME" or "DEL.NAME" of the pod exists.
CNI_SCRIPT = f"""
name=${{CNI_ARGS##*K8S_POD_NAME=}}; hold={WORKLOAD_LOGS}/$CNI_COMMAND.${{name%%;*}}
while [ -e $hold ]; do echo reached >>$hold.log; sleep 0.1; done
"""


class Hold:
    """A file that a container, a hook or the CNI plugin waits on."""

    def __init__(self, name):
        WORKLOAD_LOGS.mkdir(exist_ok=True)
        self.file, self._log = WORKLOAD_LOGS / name, WORKLOAD_LOGS / f"{name}.log"
        self.script = f"while [ -e /workloads/{name} ]; do echo reached >>/workloads/{name}.log; sleep 0.1; done"

    def __enter__(self):
        self._log.unlink(missing_ok=True)
        self.file.touch()
        return self

    def __exit__(self, *_):
        self.release()

    def reached(self):
        return self._log.exists()

    def release(self):
        self.file.unlink(missing_ok=True)


class SlowRegistry(http.server.ThreadingHTTPServer):
    """Serves the lab's busybox as `image`, once it is released. The node already has the layers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _ManifestHandler)
        self.image = f"127.0.0.1:{self.server_port}/busybox:1"
        self.asked, self.released = threading.Event(), threading.Event()
        listing = run("ctr", "-n", "k8s.io", "images", "ls", "name==lab.local/busybox:1").stdout
        digest = listing.splitlines()[1].split()[2]
        self.manifest = run("ctr", "-n", "k8s.io", "content", "get", digest).stdout.encode()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()


class _ManifestHandler(http.server.BaseHTTPRequestHandler):
    # containerd 2 tries TLS first, and falls back on plain HTTP only if the refusal starts with a status line.
    default_request_version = "HTTP/1.0"

    def do_HEAD(self):
        self.server.asked.set()
        self.server.released.wait()
        manifest = self.server.manifest
        self.send_response(200)
        self.send_header("Content-Type", json.loads(manifest)["mediaType"])
        self.send_header("Content-Length", str(len(manifest)))
        self.send_header("Docker-Content-Digest", "sha256:" + hashlib.sha256(manifest).hexdigest())
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.manifest)

    def log_message(self, *_):
        pass


def shim_of(pod):
    return int(Path(f"/proc/{node.main_pid(pod)}/stat").read_text().rpartition(") ")[2].split()[1])


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def slow_unmounts(pid):
    """The thread that calls umount2 waits, and the other threads of the process go on."""
    def traced():
        return all("TracerPid:\t0\n" not in (task / "status").read_text()
                   for task in Path(f"/proc/{pid}/task").iterdir())

    with node.process("strace", "-qq", "-o/dev/null", "-f", "--detach-on=execve", "-p", pid, "-etrace=umount2",
                      "-einject=umount2:delay_enter=600s"):
        wait_for(traced)
        yield
