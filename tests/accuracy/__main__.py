"""Stops real servers under load, and scores what ebbtrace says against what their clients and workers saw."""

import argparse
import os
import sys
import time

from . import captures, report
from .case import Case
from .corpus import CASES, QUICK
from .folders import REPO, program_folders

# The cases mostly wait. More than these would make two cores late by seconds.
JOBS = 6


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run accuracy", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="by default, all of them")
    parser.add_argument("--list", action="store_true", help="print one line for each case, and run nothing")
    parser.add_argument("--quick", action="store_true", help="only the few cases of ./run test")
    parser.add_argument("--save", action="store_true", help="replace the cases' captures, which the unit tests replay")
    parser.add_argument("--kube-proxy", choices=["iptables", "nftables"], default="iptables")
    parser.add_argument("--network", choices=["bridged", "routed"], default="bridged")
    parser.add_argument("--in-lab", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := [name for name in options.cases if name not in CASES]:
        parser.error(f"there is no case named {unknown[0]}; --list shows them")
    if options.quick and options.cases:
        parser.error("--quick chooses its own cases")
    return options


def start_lab(cases: list[Case], options: argparse.Namespace) -> None:
    """Runs this program again, inside a lab. That has no route to the outside, so the downloads come first."""
    if os.geteuid() != 0:
        sys.exit("accuracy: this starts a cluster, which needs root: sudo ./run accuracy")
    program_folders(small=options.quick)
    lab = str(REPO / "tests/lab/lab")
    ingress = ["--ingress"] * any(case.ingress for case in cases)
    os.execv(lab, [lab, "run", "--nodes", "2", "--kube-proxy", options.kube_proxy, "--network", options.network,
                   *ingress, "--", *sys.orig_argv, "--in-lab"])


def run_in_lab(cases: list[Case], options: argparse.Namespace) -> int:
    # The harness needs packages that --list can do without.
    from . import cluster
    from .runner import Runner

    began = time.monotonic()
    cluster.prepare(capture=options.save)
    results = []
    for result in Runner(program_folders(small=options.quick)).run(cases, JOBS):
        print(report.progress(result), flush=True)
        results.append(result)
        if options.save and result.marks and result.outcome:
            captures.save(result.case.name, cluster.capture(), result.outcome)
    failed = [result.case.name for result in results if result.problems]
    print(f"\n{report.score(results)}\n\nThe cases took {time.monotonic() - began:.0f} s.")
    if failed:
        print("Failed:", *failed)
    print(f"{len(results) - len(failed)} passed, {len(failed)} failed")
    return int(bool(failed))


def main() -> int:
    options = parse_arguments()
    cases = [CASES[name] for name in dict.fromkeys(QUICK if options.quick else options.cases or CASES)]
    if options.list:
        print("\n".join(map(report.listing, cases)))
        return 0
    if not options.in_lab:
        start_lab(cases, options)
    return run_in_lab(cases, options)


sys.exit(main())
