"""Each case's saved capture, with the truth of the stop that it shows."""

import dataclasses
import gzip
import json
import zlib
from collections.abc import Collection
from pathlib import Path

from .outcome import Outcome
from .truth import Truth

FOLDER = Path(__file__).with_name("captures")
TRUTHS = FOLDER / "truths.json"


def path_of(case: str) -> Path:
    return FOLDER / f"{case}.jsonl.gz"


def truths() -> dict[str, Truth]:
    return {case: Truth(**truth) for case, truth in json.loads(TRUTHS.read_text()).items()}


def lines_of(capture: bytes) -> list[str]:
    """The agent is still writing, so the stream has no end, and its last line may be cut."""
    return zlib.decompressobj(wbits=zlib.MAX_WBITS | 16).decompress(capture).decode().split("\n")[:-1]


def excerpt(capture: list[str], pods: Collection[str], until_ns: int) -> list[str]:
    """The header, and the observations of those pods up to that time of the boot clock."""
    def belongs(line: str) -> bool:
        return any(pod in line for pod in pods) and json.loads(line)["bootNs"] <= until_ns
    return capture[:1] + list(filter(belongs, capture[1:]))


def save(case: str, capture: bytes, outcome: Outcome) -> None:
    lines = excerpt(lines_of(capture), outcome.pods, outcome.ended_ns)
    path_of(case).write_bytes(gzip.compress("".join(line + "\n" for line in lines).encode(), mtime=0))
    rows = (f"  {json.dumps(name)}: {json.dumps(dataclasses.asdict(each))}"
            for name, each in sorted((truths() | {case: outcome.truth}).items()))
    TRUTHS.write_text("{\n" + ",\n".join(rows) + "\n}\n")
