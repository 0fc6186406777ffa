"""Today's diagnosis gets the same marks on each case's saved capture as the case gets in the lab."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from .. import captures
from ..answer import FAILED, INCONCLUSIVE, PASSED, Answer
from ..case import Stop
from ..corpus import CASES
from ..folders import REPO
from ..misses import known_misses
from ..score import Check, judge, surprises

EBB = Path(os.environ.get("EBB_BIN", REPO / "build/bin"), "ebb")
TRUTHS = captures.truths()


def replay(name: str) -> Answer:
    """`ebb verify` needs a cluster, so its exit status is worked out from the records."""
    done = subprocess.run([str(EBB), "replay", str(captures.path_of(name)), "--output=json"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    records = json.loads(done.stdout)
    evidence = {record["status"]["evidence"] for record in records}
    if "Kernel" in evidence and Answer.of(FAILED, records).warnings:
        return Answer.of(FAILED, records)
    served = any(record["status"].get("traffic", {}).get("served") for record in records)
    unclear = {"LateClients", *(["Requests", "LocalCalls"] if CASES[name].has_clients else [])}
    saw_all = (evidence == {"Kernel"} and (served or not CASES[name].has_clients)
               and not unclear & Answer.of(PASSED, records).not_watched)
    return Answer.of(PASSED if saw_all else INCONCLUSIVE, records)


@pytest.mark.parametrize("name", CASES)
def test_the_capture_gets_the_marks_of_the_case(name: str) -> None:
    assert name in TRUTHS, f"it has no capture yet: sudo ./run accuracy --save {name}"
    case, truth, answer = CASES[name], TRUTHS[name], replay(name)
    assert truth.contradicts(case) == ""
    # A fix needs another stop, and a node's causes and an outage come from the controller.
    needs_cluster = {Check.FIX, Check.CAUSE} if case.stop == Stop.DRAIN or case.workload.recreate else {Check.FIX}
    marks = {check: mark for check, mark in judge(case, truth, answer).items() if check not in needs_cluster}
    assert surprises(marks, known_misses(name) - needs_cluster) == [], (truth, answer)


def test_no_capture_outlives_its_case() -> None:
    assert set(TRUTHS) <= set(CASES)
    assert set(captures.FOLDER.glob("*.gz")) <= set(map(captures.path_of, CASES))


def test_an_excerpt_has_the_header_and_its_pods_until_the_answer() -> None:
    lines = ["header", *(json.dumps({"podUid": pod, "bootNs": at}) for pod, at in [("a1", 1), ("b2", 2), ("a1", 9)])]
    assert captures.excerpt(lines, ["a1"], until_ns=5) == lines[:2]
