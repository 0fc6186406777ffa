"""An application that takes its lock twice once the file $LEDGER.sick exists."""

import os
import threading
from collections.abc import Callable
from typing import Any

LOCK: Any = threading.RLock() if os.environ.get("FIXED") else threading.Lock()


def application(_: object, start_response: Callable[[str, list[object]], None]) -> list[bytes]:
    with LOCK:
        if os.path.exists(os.environ["LEDGER"] + ".sick"):
            with LOCK:
                pass
    start_response("200 OK", [])
    return [b"ok"]
