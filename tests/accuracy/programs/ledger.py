"""How the Python workers say what they did."""

import os
import time
from pathlib import Path

FIXED = bool(os.environ.get("FIXED"))


def note(line: str) -> None:
    with open(os.environ["LEDGER"], "a") as ledger:
        ledger.write(line + "\n")


def ready() -> None:
    Path("/tmp/ready").touch()


def work(seconds: float) -> None:
    note("begun")
    time.sleep(seconds)
    note("finished")
