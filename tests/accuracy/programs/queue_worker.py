"""Takes jobs from a list in Redis. Only the repaired one has a handler, which lets it finish its job."""

import os
import signal
import threading

import redis

from . import ledger

stopping = threading.Event()
if ledger.FIXED:
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
queue = redis.Redis(os.environ["REDIS"])
ledger.ready()
while not stopping.is_set():
    if job := queue.blpop("jobs", 1):
        ledger.work(float(job[1]))
