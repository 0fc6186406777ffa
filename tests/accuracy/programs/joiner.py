"""On SIGTERM, joins a thread. Only the repaired one first tells the thread to end."""

import queue
import signal
import threading

from . import ledger

orders: queue.Queue[None] = queue.Queue()
consumer = threading.Thread(target=orders.get)
consumer.start()
signal.signal(signal.SIGTERM, lambda *_: None)
ledger.ready()
signal.pause()
if ledger.FIXED:
    orders.put(None)
consumer.join()
