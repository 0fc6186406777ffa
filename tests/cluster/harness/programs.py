"""ebb-agent and ebb-controller as plain processes, each with the permissions that the chart gives it."""

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import yaml

from . import chart, lab
from .api import api
from .waiting import PATIENCE, wait_for


def install_crds(*folders):
    """Applies the definitions in those folders of deploy/, by default ours and Koordinator's kinds."""
    for folder in folders or ("crds", "koordinator-crds"):
        for file in sorted((lab.REPO / "deploy" / folder).glob("*.yaml")):
            for definition in filter(None, yaml.safe_load_all(file.read_text())):
                api.apply(definition)
                wait_for(lambda: api.list(definition["spec"]["names"]["kind"]) is not None, f"{file} to be served")


class Program:
    """Use it in a `with` statement, or call start and stop. It can be started again after it ends."""

    # Those whose logs a failing test shows.
    started = set()

    def __init__(self, role, flags, enable):
        self.name = f"ebb-{role}"
        self.executable = self.name
        self.folder = Path(tempfile.mkdtemp(prefix=f"{self.name}-"))
        self.kubeconfig = self.folder / "kubeconfig"
        self.flags = [*flags, *([f"--enable={','.join(enable)}"] if enable else [])]
        self.process = None
        self.environment = None
        # A file for standard output. By default it goes to the log.
        self.output = None
        self._log = self.folder / "log"
        self._log.touch()
        # The chart's values, from which its permissions come.
        self.values = {role: {"enable": list(enable)}}

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        if self.running:
            self.stop()

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def log(self):
        return self._log.read_text(errors="replace")

    def authorize(self):
        """Grants the permissions and writes the kubeconfig, once."""
        if not self.kubeconfig.exists():
            chart.grant(self.name, self.values)
            self._write_kubeconfig()

    def start(self, wait=True):
        self.authorize()
        Program.started.add(self)
        earlier = len(self.log())
        with self._log.open("a") as log:
            command = [self.executable, f"--kubeconfig={self.kubeconfig}", *self.flags]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=self.output or log,
                                            stderr=log, env=self.environment)
        if wait:
            wait_for(lambda: not self.running or re.search(r"\bready\b", self.log()[earlier:]),
                     f"{self.name} to be ready", timeout=60)
            assert self.running, f"{self.name} exited {self.process.returncode}"
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        try:
            assert self.process.wait(timeout=20 * PATIENCE) == 0, f"{self.name} exited {self.process.returncode}"
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WNOWAIT)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def _write_kubeconfig(self):
        config = yaml.safe_load((lab.LAB / "admin.kubeconfig").read_text())
        config["users"][0]["user"] = {"token": api.token_for(self.name, chart.NAMESPACE)}
        self.kubeconfig.write_text(json.dumps(config))


class Agent(Program):
    def __init__(self, *flags, enable=(), node=lab.NODE, state_dir=None):
        super().__init__("agent", [f"--node-name={node}", *flags], enable)
        self.state_dir = state_dir or self.folder / "state"
        self.flags.append(f"--state-dir={self.state_dir}")


class Controller(Program):
    def __init__(self, *flags, enable=()):
        super().__init__("controller", flags, enable)

    def exported(self, name):
        """The status in each line of JSON that it has printed for the record of that name, in all its runs."""
        records = [json.loads(line) for line in self.log().splitlines(keepends=True)
                   if line.startswith("{") and line.endswith("\n")]
        return [record["status"] for record in records if record["metadata"]["name"] == name]
