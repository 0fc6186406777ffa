"""What connection tracing costs while no pod is stopping."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator

from harness import Agent

from . import meters, peers
from .kernel import Load, make_pods
from .rows import Row, at_most, times_peer
from .sizes import Size

# No socket uses this port, so the peers' filters reject every event.
UNUSED_PORT = 1
PEERS = ("tcpstates", "tcplife")


def cost(size: Size) -> Iterator[Row]:
    """BPF time per TCP event with no pod stopping, beside tcpstates and tcplife"""
    make_pods(size.pods)
    samples: defaultdict[str, list[float]] = defaultdict(list)
    agent = Agent()
    with contextlib.ExitStack() as stack:
        load = Load(stack)

        def measure(tracer: str, pid: int) -> None:
            with meters.bpf_statistics():
                before = meters.bpf_counters(pid)
                _, loop_ns = load.do("connect", size.forks * 5)
                spent = meters.bpf_counters(pid) - before
            runs, program = max((count, number) for (number, name), count in spent.items() if name == "run_cnt")
            assert runs >= size.forks * 5, f"{tracer} saw only {runs} events"
            samples[tracer].append(spent[program, "run_time_ns"] / runs)
            samples[f"{tracer} share"].append(
                100 * sum(count for (_, name), count in spent.items() if name == "run_time_ns") / loop_ns)

        def time_loops(name: str) -> None:
            samples[f"{name} loop"].append(load.do("connect", size.forks * 5)[1] / (size.forks * 5))
            samples[f"{name} bulk"].append(load.do("send", size.forks)[1] / size.forks)

        for _ in range(size.turns):
            time_loops("none")
            with agent:
                time_loops("ebb")
                measure("ebb", agent.process.pid)
            for name in PEERS:
                with peers.peer(name, "-L", UNUSED_PORT) as peer:
                    measure(name, peer.pid)

    for name in PEERS:
        yield Row("Per change of a TCP state", "ns", samples["ebb"], name, samples[name], times_peer(1))
    yield Row("Share of a loopback connect-and-close loop", "%", samples["ebb share"], "tcpstates",
              samples["tcpstates share"], at_most(1))
    yield Row("CPU for one turn of that loop, without BPF statistics", "ns", samples["ebb loop"], "no agent",
              samples["none loop"])
    yield Row("CPU to send 1 MiB over loopback", "ns", samples["ebb bulk"], "no agent", samples["none bulk"],
              times_peer(1.05))
