"""What the BPF programs cost, and whether they keep up. The pods here are cgroups with a pod's names."""

import contextlib
import json
import os
import subprocess
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import Agent, node, run, wait_for

from . import meters, peers
from .rows import Row, at_most, times_peer
from .sizes import Size

LOAD = Path(os.environ["EBB_BIN"]).parent / "tests/bench_load"
FOLLOWED: Path = node.CGROUPS if node.UNIFIED else node.CGROUPS / "memory"

# The programs on each hook, as the kernel names them: ours, bpftrace's and libbpf-tools'.
EXIT_HOOK = ("ebb_exit", "sched_process_exit")
SIGNAL_HOOK = ("ebb_signal", "signal_generate", "sig_trace")

# The least that any tracer on that hook can cost, and the least that one can cost which knows a pod by its cgroup.
FLOORS = {"an empty program": "tracepoint:sched:sched_process_exit {}",
          "a program that only reads the cgroup id": "tracepoint:sched:sched_process_exit /cgroup == 0/ { exit(); }"}


class Load:
    """A running load.c."""

    def __init__(self, stack: contextlib.ExitStack, *wrapper: str) -> None:
        self._process = stack.enter_context(
            node.process(*wrapper, LOAD, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1))
        self.pid: int = self._process.pid

    def do(self, action: str, count: int, argument: object = "") -> tuple[int, int]:
        """Nanoseconds by the clock, and of CPU."""
        print(action, count, argument, file=self._process.stdin)
        elapsed, used = self._process.stdout.readline().split()
        return int(elapsed), int(used)

    def kernel_pid(self) -> int:
        """The peers filter by the kernel's numbers, which are not the lab's."""
        script = (f'tracepoint:signal:signal_generate /cgroup == {peers.own_cgroup_id()} && comm == "{LOAD.name}"/'
                  ' { printf("%d\\n", pid); }')
        with peers.peer("bpftrace", "-q", "-e", script) as probe:
            self.do("signal", 1)
            return int(wait_for(lambda: [line for line in probe.lines() if line.isdigit()])[0])


def make_pods(count: int) -> str:
    """Each with a sandbox and a container. Returns the last container's path."""
    for _ in range(count):
        pod = f"kubepods/pod{uuid.uuid4()}"
        for container in (f"{pod}/{os.urandom(32).hex()}" for _ in range(2)):
            for root in {FOLLOWED, peers.CGROUPS_V2}:
                (root / container).mkdir(parents=True)
    return container


@dataclass
class Stage:
    """A process in each place, and what each tracer has cost for their events."""

    size: Size
    loads: dict[str, Load]
    samples: defaultdict[tuple[str, str], list[float]]

    def measure(self, tracer: str, pid: int, *cases: str) -> None:
        """A case is an action of load.c and a place, as in "exit inside"."""
        names = {each["id"]: each["name"] for each in meters.bpf_objects(pid, "prog")}
        for case in cases:
            action, place = case.split()
            count = {"signal": self.size.signals, "stop": self.size.forks // 20, "exit": self.size.forks}.get(
                action, self.size.forks // 2)
            before = meters.bpf_counters(pid)
            _, loop_ns = self.loads[place].do(action, count, self.loads["inside"].pid)
            spent = meters.bpf_counters(pid) - before
            if action in ("exec", "piped"):
                self.samples[tracer, case].append(100 * sum(spent[each, "run_time_ns"] for each in names) / loop_ns)
                continue
            hook = EXIT_HOOK if action == "exit" else SIGNAL_HOOK
            # The kernel cuts names short, which gives bpftrace's exec and exit programs the same one.
            runs, program = max((spent[number, "run_cnt"], number) for number, name in names.items()
                                if any(each.startswith(name) for each in hook))
            assert runs >= count, f"{tracer} saw {runs} of {count} events of {case}"
            # The few stop signals would be diluted by the machine's other signals, which cost next to nothing.
            self.samples[tracer, case].append(spent[program, "run_time_ns"] / (count if action == "stop" else runs))

    def measure_peer(self, tracer: str, started: contextlib.AbstractContextManager[peers.Peer],
                     rejects: list[str], prints: list[str]) -> None:
        """Also checks that its filter does what the row says."""
        with started as peer:
            heading = len(peer.lines())
            self.measure(tracer, peer.pid, *rejects)
            assert len(peer.lines()) == heading, f"{tracer} printed what it should reject: {peer.lines()[-1]}"
            for case in prints:
                printed = len(peer.lines())
                self.measure(tracer, peer.pid, case)
                wait_for(lambda: len(peer.lines()) > printed, f"{tracer} to print the events of {case}")

    def row(self, name: str, case: str, peer: str, limit: float | None) -> Row:
        return Row(name, "ns", self.samples["ebb", case], peer, self.samples[peer, case],
                   times_peer(limit) if limit else None)


def bpf_time(size: Size) -> Iterator[Row]:
    """BPF time per exit and per signal, beside exitsnoop, sigsnoop and bpftrace"""
    container = make_pods(size.pods)
    in_v2 = peers.CGROUPS_V2 / container
    with contextlib.ExitStack() as stack:
        stack.enter_context(meters.bpf_statistics())
        stage = Stage(size, {place: Load(stack) for place in ("inside", "outside", "young")}, defaultdict(list))
        inside, outside = stage.loads["inside"].kernel_pid(), stage.loads["outside"].kernel_pid()
        for root in {FOLLOWED, peers.CGROUPS_V2}:
            (root / "young.service").mkdir()
            (root / "young.service/cgroup.procs").write_text(str(stage.loads["young"].pid))
            (root / container / "cgroup.procs").write_text(str(stage.loads["inside"].pid))
        agent = Agent()
        outer, inner = (["exit " + place, "signal " + place, "exec " + place] for place in ("outside", "inside"))
        outer += ["exit young", "signal young"]

        def ours() -> None:
            with agent:
                stage.measure("ebb", agent.process.pid, *outer, *inner, "piped outside", "stop outside")

        # One tracer at a time: of two on a hook, the first would warm the caches for the second.
        turns: list[Callable[[], None]] = [
            ours,
            lambda: stage.measure_peer("bpftrace", peers.bpftrace(in_v2.stat().st_ino, inside), outer, inner),
            lambda: stage.measure_peer("exitsnoop", peers.peer("exitsnoop", "-p", inside),
                                       ["exit outside", "exit young"], []),
            lambda: stage.measure_peer("exitsnoop", peers.peer("exitsnoop", "-c", in_v2), [], ["exit inside"]),
            lambda: stage.measure_peer("sigsnoop", peers.peer("sigsnoop", "-p", inside),
                                       ["signal outside", "signal young"], ["signal inside"]),
            lambda: stage.measure_peer("sigsnoop", peers.peer("sigsnoop", "-p", outside), [], ["stop outside"]),
        ]
        for _ in range(size.turns):
            for turn in turns:
                turn()
            for floor, script in FLOORS.items():
                stage.measure_peer(floor, peers.peer("bpftrace", "-q", "-e", script), ["exit outside"], [])

    for floor in FLOORS:
        yield stage.row("Per exit, outside pods", "exit outside", floor, None)
    for event, snoop in (("exit", "exitsnoop"), ("signal", "sigsnoop")):
        for name, place in ((f"Per {event}, outside pods", "outside"), ("The same, in a young cgroup", "young")):
            yield stage.row(name, f"{event} {place}", snoop, 1.25)
            yield stage.row(name, f"{event} {place}", "bpftrace", 1)
        yield stage.row(f"Per {event}, inside a pod", f"{event} inside", snoop, 1 / 5)
        yield stage.row(f"Per {event}, inside a pod", f"{event} inside", "bpftrace", 1 / 5)
    yield stage.row("Per stop signal, which wakes the agent", "stop outside", "sigsnoop", None)
    for place, case in (("outside pods", "exec outside"), ("inside a pod", "exec inside")):
        yield Row(f"Share of a fork, exec and exit loop, {place}", "%", stage.samples["ebb", case],
                  "bpftrace", stage.samples["bpftrace", case], at_most(0.5))
    yield Row("The same outside pods, each run looking like a CNI plugin", "%", stage.samples["ebb", "piped outside"])


def churn(size: Size) -> Iterator[Row]:
    """Events lost while one core makes and removes pods' cgroups as fast as it can"""
    make_pods(size.pods)
    traced, untraced, lost = [], [], []
    agent = Agent()
    with contextlib.ExitStack() as stack:
        load = Load(stack)

        def rate() -> float:
            return size.cgroups / load.do("churn", size.cgroups, FOLLOWED / "kubepods")[0] * 1e9

        for _ in range(size.turns):
            untraced.append(rate())
            with agent:
                traced.append(rate())
                lost.append(_losses(agent.process.pid, at_least_events=2 * size.cgroups))
    yield Row("Pod cgroups made and removed in a second", "", traced, "no agent", untraced)
    yield Row(f"Events lost of {size.cgroups:,} such cgroups", "", lost, target=at_most(0), statistic="max")


def _losses(pid: int, at_least_events: int) -> float:
    stats_map, = (each["id"] for each in meters.bpf_objects(pid, "map") if each["name"] == "ebb_stats")
    stats = json.loads(run("bpftool", "--json", "map", "dump", "id", stats_map).stdout)[0]["formatted"]["value"]
    skipped = sum(count for (_, name), count in meters.bpf_counters(pid).items() if name == "recursion_misses")
    lost = skipped + sum(int(count) for name, count in stats.items() if name.startswith("lost_"))
    assert lost or stats["events"] >= at_least_events, f"the agent did not follow those cgroups: {stats}"
    return lost
