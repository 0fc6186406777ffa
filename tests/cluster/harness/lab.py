"""The lab around the tests: where its files are, and its daemons."""

import contextlib
import json
import os
import signal
import ssl
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from .commands import run
from .waiting import wait_for

REPO = Path(__file__).resolve().parents[3]
NODE = "node-a"
# Only in a lab with `--nodes 2`.
NODE_B = "node-b"
ADDRESS = "10.88.0.1"
LAB = Path("/run/lab")
STATIC_PODS = LAB / "manifests"
CNI_PLUGINS = Path("/run/cni/bin")
CNI_CONFIG = Path("/run/cni/conf/10-lab.conflist")


def tls(as_admin=True):
    context = ssl.create_default_context(cafile=LAB / "pki/ca.crt")
    if as_admin:
        context.load_cert_chain(LAB / "pki/admin.crt", LAB / "pki/admin.key")
    return context


def on(node, *command, **options):
    """Runs a command on a node, as `run` does on this one."""
    return run(REPO / "tests/lab/on", node, *command, **options)


def scrape(port):
    """The metrics of a program that listens on the lab's loopback."""
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
        return reply.read().decode()


@dataclass(frozen=True)
class Component:
    name: str

    @property
    def pid(self):
        return int((LAB / "pids" / self.name).read_text())

    def log(self):
        return (LAB / "logs" / f"{self.name}.log").read_text(errors="replace")

    @contextlib.contextmanager
    def paused(self):
        os.kill(self.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        wait_for(lambda: not Path(f"/proc/{self.pid}").exists())

    def start(self):
        run(REPO / "tests/lab/start", self.name)


def component(name):
    """etcd, kube-apiserver, kube-controller-manager, kube-scheduler, containerd or kubelet."""
    return Component(name)


@contextlib.contextmanager
def cni_plugin(name, script):
    """Chains a shell script after the bridge plugin. It sees CNI_COMMAND and CNI_ARGS as any plugin does."""
    plugin = CNI_PLUGINS / name
    plugin.write_text(f"""#!/bin/sh
config=$(cat)
{script}
if [ "$CNI_COMMAND" = ADD ]; then
  echo "$config" | /usr/bin/python3 -c 'import json, sys; print(json.dumps(json.load(sys.stdin)["prevResult"]))'
fi
""")
    plugin.chmod(0o755)
    original = CNI_CONFIG.read_text()
    config = json.loads(original)
    config["plugins"].append({"type": name})
    _replace(CNI_CONFIG, json.dumps(config))
    try:
        yield
    finally:
        _replace(CNI_CONFIG, original)


def _replace(path, text):
    """containerd must never see half a file. It overlooks one that is moved in, but reloads on a removal."""
    draft = path.with_suffix(".draft")
    draft.write_text(text)
    draft.rename(path)
    draft.touch()
    draft.unlink()
