"""What an agent that runs as a process holds: in its metrics, its state file and its maps."""

import contextlib
import json
import re
import sqlite3
from pathlib import Path

from . import lab
from .commands import run

PINS = Path("/sys/fs/bpf/ebbtrace")
PORT = 9464
# However slow the machine, a healthy teardown then has no cause, and one write.
CALM = ("--overdue-platform=60s", "--overdue-exit=0s")
LISTEN = f"--listen=127.0.0.1:{PORT}"


def metric(name, port=PORT, **labels):
    """The sum of the series with those labels, by default of an agent that was given LISTEN."""
    try:
        lines = lab.scrape(port).splitlines()
    except OSError as error:
        raise AssertionError(f"no metrics: {error}") from None
    wanted = [f'{key}="{value}"' for key, value in labels.items()]
    return sum(float(line.split()[-1]) for line in lines
               if re.match(rf"{name}[ {{]", line) and all(label in line for label in wanted))


def sql(agent, statement):
    with contextlib.closing(sqlite3.connect(agent.state_dir / "agent.db")) as database, database:
        return database.execute(statement).fetchall()


def outbox(agent):
    """The state of each record on disk, by pod UID."""
    return {uid: json.loads(text)["status"]["state"] for uid, text in sql(agent, "SELECT * FROM outbox")}


def pinned(name):
    """The values of one of the lab's own maps. Other labs have maps of the same names."""
    [path] = PINS.glob(f"v*/{name}")
    entries = json.loads(run("bpftool", "--json", "map", "dump", "pinned", path).stdout)
    return [entry["formatted"]["value"] for entry in entries]


def anonymous_kib(program):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{program.process.pid}/status").read_text())[1])


def descriptors(program):
    return len(list(Path(f"/proc/{program.process.pid}/fd").iterdir()))
