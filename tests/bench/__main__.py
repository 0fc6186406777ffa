import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import REPO, install_crds

from . import (agent, answers, connections, controller, forwarding, kernel, latency, lookup, overdue, quota, records,
               restarts, table)
from .rows import Json, Row
from .sizes import FULL, QUICK, Size

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Benchmark:
    measure: Callable[[Size], Iterator[Row]]
    kubelet: bool = False
    by_default: bool = True


BENCHMARKS = {
    "bpf": Benchmark(kernel.bpf_time),
    "churn": Benchmark(kernel.churn),
    "connections": Benchmark(connections.cost),
    "forwarding": Benchmark(forwarding.cost, kubelet=True),
    "agent": Benchmark(agent.footprint, kubelet=True),
    "requests": Benchmark(agent.requests, kubelet=True),
    "overdue": Benchmark(overdue.sampling, kubelet=True),
    "restarts": Benchmark(restarts.loops, kubelet=True),
    "latency": Benchmark(latency.knowing, kubelet=True),
    "capacity": Benchmark(latency.capacity, kubelet=True),
    "quota": Benchmark(quota.release, kubelet=True),
    "controller": Benchmark(controller.growth),
    "records": Benchmark(records.sustained),
    "why": Benchmark(lookup.why),
    "answers": Benchmark(answers.whole_cluster),
    "largest": Benchmark(controller.largest, by_default=False),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./run bench", formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Measures ebbtrace beside its peers. A missed target is reported, and is no failure.",
        epilog="benchmarks:\n" + "\n".join(f"  {name:12}{each.measure.__doc__}" for name, each in BENCHMARKS.items()))
    parser.add_argument("names", nargs="*", metavar="BENCHMARK", help="by default, all but the largest")
    parser.add_argument("--quick", action="store_true", help="at a tiny size, only to show that they run")
    parser.add_argument("-o", "--output", choices=["text", "json"], default="text")
    parser.add_argument("--in-lab", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    for name in arguments.names:
        if name not in BENCHMARKS:
            parser.error(f"there is no benchmark {name!r}; choose from {', '.join(BENCHMARKS)}")
    return arguments


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    system = os.uname()
    return f"{os.cpu_count()} x {model[1] if model else system.machine}, {memory:.0f} GiB, Linux {system.release}"


def run_in_lab(name: str, quick: bool) -> Json:
    """The rows that came before a failure are kept."""
    print(f"bench: measuring {name}", file=sys.stderr)
    load, began = os.getloadavg()[0], time.monotonic()
    lab = [REPO / "tests/lab/lab", "run", *([] if BENCHMARKS[name].kubelet else ["--no-kubelet"]), "--"]
    done = subprocess.run([*lab, REPO / "tests/bench/bench", "--in-lab", name, *(["--quick"] if quick else [])],
                          stdout=subprocess.PIPE, text=True)
    return {"name": name, "finished": done.returncode == 0, "seconds": time.monotonic() - began, "load": load,
            "rows": [json.loads(line) for line in done.stdout.splitlines()]}


def main() -> None:
    arguments = parse_arguments()
    if arguments.in_lab:
        install_crds()
        for row in BENCHMARKS[arguments.names[0]].measure(QUICK if arguments.quick else FULL):
            print(json.dumps(row.to_json()), flush=True)
        return

    as_text = arguments.output == "text"
    if as_text:
        print(f"{machine()}\nMedians, with the least and the most. Targets are upper limits.\n", flush=True)
    results = []
    for name in arguments.names or [name for name, each in BENCHMARKS.items() if each.by_default]:
        results.append(run_in_lab(name, arguments.quick))
        if as_text:
            print(table.render(results[-1]), flush=True)
    if not as_text:
        report = {"version": FORMAT_VERSION, "machine": machine(), "quick": arguments.quick, "benchmarks": results}
        print(json.dumps(report, indent=2))
    if failed := [each["name"] for each in results if not each["finished"]]:
        sys.exit(f"bench: did not finish: {', '.join(failed)}")


main()
