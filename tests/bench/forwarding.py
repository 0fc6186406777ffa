"""What the agent costs the traffic between two pods, while other pods of the node stop."""

import contextlib
import itertools
import threading
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from harness import Agent, api, node, pod, run, start_pods, wait_for, wait_until_gone
from harness.agents import pinned

from . import meters
from .agent import AS_IN_THE_CHART
from .kernel import Load
from .rows import Row, at_most, times_peer
from .sizes import Size

ACTIONS = {"connect": "connect and close", "send": "send 1 MiB"}


@contextlib.contextmanager
def _stopping_pods() -> Iterator[None]:
    done = threading.Event()

    def stop_one_after_another() -> None:
        for serial in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            stopping, = start_pods(pod(f"stopping-{serial}"))
            api.delete(stopping)
            wait_until_gone(stopping)

    with ThreadPoolExecutor(1) as pool:
        churn = pool.submit(stop_one_after_another)
        try:
            yield
        finally:
            done.set()
        churn.result()


def cost(size: Size) -> Iterator[Row]:
    """CPU to connect and to send from pod to pod while others stop, with and without an agent"""
    client, server = start_pods(pod("client"), pod("server"))
    target = f"{server['status']['podIP']} /proc/{node.main_pid(server)}/ns/net"
    counts = {"connect": size.forks, "send": size.forks // 10}
    samples: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    with contextlib.ExitStack() as stack:
        load = Load(stack, "nsenter", f"--net=/proc/{node.main_pid(client)}/ns/net")
        stack.enter_context(_stopping_pods())

        def time_loops(name: str) -> None:
            for _, (action, count) in itertools.product(range(4 * size.turns), counts.items()):
                samples[name, action].append(load.do(action, count, target)[1] / count)

        for _ in range(2 * size.turns):
            time_loops("none")
            with Agent(*AS_IN_THE_CHART) as agent:
                wait_for(lambda: pinned("ebb_connections"), "a pod to stop", timeout=60)
                time_loops("ebb")
                with meters.bpf_statistics():
                    for action, count in counts.items():
                        before = meters.bpf_counters(agent.process.pid)
                        _, loop_ns = load.do(action, 5 * count, target)
                        spent = meters.bpf_counters(agent.process.pid) - before
                        samples["share", action].append(
                            100 * sum(each for (_, name), each in spent.items() if name == "run_time_ns") / loop_ns)
            # An agent that stops in a teardown leaves its programs attached.
            run("ebb-agent", f"--state-dir={agent.state_dir}", "purge")

    for action, words in ACTIONS.items():
        yield Row(f"CPU to {words}", "ns", samples["ebb", action], "no agent", samples["none", action],
                  times_peer(1.02))
        yield Row("The BPF programs' share of that", "%", samples["share", action], target=at_most(2))
