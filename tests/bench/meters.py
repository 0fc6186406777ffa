"""What a process of the lab has used, as the kernel and the API server count it."""

import contextlib
import ctypes
import json
import os
import re
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness import api, run
from harness.footprint import bpf_objects_held_by

from .rows import Json

MIB = 2**20
BPF_STATS_RUN_TIME = 0


def boot_ms() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME) * 1000


def cpu_seconds(pid: int) -> float:
    """Of all its threads, to the nanosecond; /proc counts in ticks. Its children are left out."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, f"process {pid} has no clock")
    return time.clock_gettime(clock.value)


def memory_mib(pid: int, field: str = "VmRSS") -> float:
    kibibytes, = re.findall(rf"^{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
    return int(kibibytes) / 1024


def bpf_objects(pid: int, kind: str) -> list[Json]:
    """Each "prog" or "map" that the process holds. Names would not do: other labs share the kernel."""
    ids = {number for found, number in bpf_objects_held_by(pid) if found == kind}
    return [json.loads(run("bpftool", "--json", kind, "show", "id", number).stdout) for number in sorted(ids)]


def maps_mib(pid: int) -> float:
    return sum(int(each["bytes_memlock"]) for each in bpf_objects(pid, "map")) / MIB


@contextlib.contextmanager
def bpf_statistics() -> Iterator[None]:
    """The kernel times BPF programs for as long as this descriptor is open, so nothing is left switched on."""
    descriptor = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(BPF_STATS_RUN_TIME)
    if descriptor < 0:
        raise OSError(-descriptor, "cannot enable BPF statistics")
    try:
        yield
    finally:
        os.close(descriptor)


def bpf_counters(pid: int) -> Counter[tuple[int, str]]:
    """By program id and "run_time_ns", "run_cnt" or "recursion_misses". Reading them starts no process."""
    counters: Counter[tuple[int, str]] = Counter()
    for file in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            fields = dict(re.findall(r"^(\w+):\s*(\d+)$", file.read_text(), re.MULTILINE))
            if "run_cnt" in fields:
                for name in ("run_time_ns", "run_cnt", "recursion_misses"):
                    counters[int(fields["prog_id"]), name] = int(fields.get(name, 0))
    return counters


def series(metrics: str, name: str) -> Iterator[tuple[dict[str, str], float]]:
    for labels, value in re.findall(rf"^{name}{{(.*)}} (\S+)$", metrics, re.MULTILINE):
        yield dict(re.findall(r'(\w+)="([^"]*)"', labels)), float(value)


def api_writes() -> Counter[str]:
    """Anyone's, refused ones included, by "PLURAL.GROUP"."""
    writes: Counter[str] = Counter()
    for labels, count in series(api.request("GET", "/metrics"), "apiserver_request_total"):
        if labels["verb"] in ("POST", "PUT", "PATCH", "APPLY", "DELETE"):
            writes[f"{labels['resource']}.{labels['group']}".rstrip(".")] += int(count)
    return writes
