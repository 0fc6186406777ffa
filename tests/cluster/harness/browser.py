"""Headless Chromium, spoken to in its DevTools protocol over a pair of pipes."""

import base64
import contextlib
import itertools
import json
import os
import signal
import subprocess
import tempfile

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--remote-debugging-pipe"]


class Tab:
    def __init__(self, process):
        self._process = process
        self._ids = itertools.count(1)
        self._unread = b""
        self._events = []
        self._session = {}
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        self._call("Page.enable")
        self._call("Network.enable")
        # A page's own policy would hide what its markup asks for.
        self._call("Page.setBypassCSP", enabled=True)

    def open(self, path, width, height=900, scheme="light"):
        self._call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self._call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self._events.clear()
        self._call("Page.navigate", url=path.as_uri())
        while not self._heard("Page.loadEventFired"):
            self._events.append(self._receive())

    def requests(self):
        """Since the page was opened, itself included."""
        return [each["request"]["url"] for each in self._heard("Network.requestWillBeSent")]

    def evaluate(self, expression):
        answer = self._call("Runtime.evaluate", expression=expression, returnByValue=True, replMode=True)
        assert "exceptionDetails" not in answer, answer["result"]["description"]
        return answer["result"].get("value")

    def screenshot(self):
        """Of the whole page, as a PNG."""
        size = self._call("Page.getLayoutMetrics")["cssContentSize"]
        shot = self._call("Page.captureScreenshot", captureBeyondViewport=True, clip={**size, "scale": 1})
        return base64.b64decode(shot["data"])

    def _heard(self, method):
        return [event["params"] for event in self._events if event.get("method") == method]

    def _call(self, method, **params):
        number = next(self._ids)
        self._process.stdin.write(json.dumps({"id": number, "method": method, "params": params, **self._session})
                                  .encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != number:
            self._events.append(message)
        assert "error" not in message, f"{method}: {message['error']}"
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            piece = self._process.stdout.read1()
            assert piece, "Chromium has exited"
            self._unread += piece
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)


@contextlib.contextmanager
def chromium():
    """The one on PATH."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [*FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        # It reads descriptor 3 and writes 4.
        command = ["sh", "-c", 'exec timeout 600 chromium "$@" 3<&0 4>&1 </dev/null >&2', "sh", *flags]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True,
                              env={**os.environ, "HOME": profile}) as process:
            try:
                yield Tab(process)
            finally:
                os.killpg(process.pid, signal.SIGKILL)
