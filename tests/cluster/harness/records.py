import json

from .api import api
from .commands import ebb
from .waiting import wait_for


def record_of(pod, state="Complete", timeout=60):
    """Waits for the pod's PodTeardown to be in `state`, or with None, to exist."""
    __tracebackhide__ = True

    def record():
        found = api.get("PodTeardown", pod["metadata"]["uid"])
        assert found, "no record"
        assert state in (None, found["status"]["state"]), found["status"]
        return found

    return wait_for(record, f"the record of pod {pod['metadata']['name']}", timeout)


def causes(record):
    """The codes, costliest first."""
    return [cause["code"] for cause in record["status"].get("causes", [])]


def phases(record):
    """Milliseconds by phase, in order."""
    return {phase["name"]: phase["durationMs"] for phase in record["status"].get("phases", [])}


def why(subject, **options):
    return json.loads(ebb("why", subject, "-o", "json", **options))


def version_of(record):
    """Changes with every write except that of the controller's label, which leaves the generation as it is."""
    return record["metadata"]["uid"], record["metadata"]["generation"], record["status"]


def hashed(text):
    """FNV-1a, as in the labels that records are found by."""
    value = 0xcbf29ce484222325
    for byte in text.encode():
        value = (value ^ byte) * 0x100000001b3 % 2**64
    return f"{value:016x}"
