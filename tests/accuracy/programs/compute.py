"""On SIGTERM, needs a second of CPU time."""

import signal
import time

from . import ledger

signal.signal(signal.SIGTERM, lambda *_: None)
ledger.ready()
signal.pause()
end = time.process_time() + 1
while time.process_time() < end:
    sum(range(100_000))
