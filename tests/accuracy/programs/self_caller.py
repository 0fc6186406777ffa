"""Calls the server of its own pod twenty times a second."""

import contextlib
import time
import urllib.request

from . import ledger

ledger.ready()
while True:
    with contextlib.suppress(OSError):
        urllib.request.urlopen("http://127.0.0.1:8080/0").read()
    time.sleep(0.05)
