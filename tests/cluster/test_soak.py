"""Twenty minutes of pods and Nodes coming and going, while one thing after another fails."""

import contextlib
import itertools
import os
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import NODE, Agent, Controller, api, causes, phases, pod, start_pods, wait_for, wait_until_gone, workload
from harness.agents import LISTEN, anonymous_kib, descriptors, metric, pinned, sql
from harness.colocation import bare_node
from harness.proxy import Proxy
from harness.records import version_of

SECONDS = int(os.environ.get("EBB_SOAK_SECONDS", 1200))
SEED = int(os.environ.get("EBB_SOAK_SEED", 1))
# The command, the grace of its deletion, and the causes that may be named.
FATES = [
    (workload("clean"), None, set()),
    (workload("storm", "fork"), None, set()),
    (workload("no-handler"), 2, {"SignalIgnored"}),
    (workload("never-exit"), 2, {"KilledAtDeadline"}),
    (workload("never-exit"), 0, {"KilledAtDeadline", "ForceDeletedAlive"}),
]
# Any pod can be slow on a busy machine.
ALWAYS_POSSIBLE = {"SlowShutdown"}
CONTROLLER_PORTS = 9465, 9466
# The controller caches these until they expire. A pod without an owner has a history of its own.
CACHED_KINDS = "PodTeardown", "NodeTeardown", "WorkloadHistory"

pytestmark = pytest.mark.full


class Faults:
    def __init__(self, proxy, agent, controllers):
        self.random = random.Random(SEED)
        self.struck = []
        self.of_the_api = {
            "down": proxy.down,
            "silent": proxy.silent,
            "429": lambda: proxy.answering(429, retry_after=1),
            "500": lambda: proxy.answering(500),
            "410": lambda: self.expired(proxy),
            "cut": lambda: proxy.cutting(self.random.randrange(2000)),
            "agent frozen": agent.paused,
            "controller frozen": lambda: self.random.choice(controllers).paused(),
        }
        self.kills = {
            "agent killed": lambda: self.killed(agent),
            "controller killed": lambda: self.killed(self.random.choice(controllers)),
        }

    @staticmethod
    @contextlib.contextmanager
    def expired(proxy):
        with proxy.down():
            pass
        with proxy.answering(410, "GET", "watch=true"):
            yield

    @staticmethod
    @contextlib.contextmanager
    def killed(program):
        program.kill()
        yield
        program.start()

    def strike_until(self, done, faults):
        while not done.wait(self.random.uniform(2, 12)):
            self.struck.append(name := self.random.choice(sorted(faults)))
            with faults[name]():
                done.wait(self.random.uniform(1, 20))


class Churn:
    def __init__(self):
        self.random = random.Random(SEED)
        self.numbers = itertools.count()
        self.deleted = {}
        self.finished = {}

    def run_for(self, seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            node = api.create(bare_node(f"passing-{next(self.numbers)}"))
            fates = self.random.choices(FATES, k=4)
            pods = start_pods(*(pod(f"passing-{next(self.numbers)}", command, spec={"nodeName": NODE})
                                for command, _, _ in fates))
            for each, (_, grace, possible) in zip(pods, fates):
                api.delete(each, grace)
                self.deleted[each["metadata"]["uid"]] = possible
            api.delete(node)
            wait_until_gone(*pods, timeout=180)
            self.read_records()

    def read_records(self):
        for record in api.list("PodTeardown"):
            if record["status"]["state"] == "Complete":
                first = self.finished.setdefault(record["metadata"]["name"], record)
                assert version_of(record) == version_of(first), "a finished record was written again"


def drops_of(agent):
    """From the log, since the metric starts anew with each process."""
    return sum(map(int, re.findall(r"no record of (\d+) teardown", agent.log())))


def live_heap_kib():
    return max(metric("ebb_heap_live_bytes", port) for port in CONTROLLER_PORTS) // 1024


def delete_cached():
    """Returns how many objects there were. A history is written again for as long as one of its records exists."""
    return len([api.delete(each) for kind in CACHED_KINDS for each in api.list(kind)])


def settle(churn, agent):
    def accounted():
        churn.read_records()
        assert len(churn.finished) + drops_of(agent) == len(churn.deleted)
        return metric("ebb_outbox_records") == 0

    wait_for(accounted, "a record or a counted drop for each pod", timeout=180, interval=1)
    wait_for(lambda: [each["metadata"]["name"] for each in api.list("NodeSLO")] == [NODE], timeout=120)
    # What the kernel has yet to release is kept on purpose, to be reported.
    wait_for(lambda: all(entry["accounted"] for entry in pinned("ebb_cgroups")), timeout=120, interval=1)
    wait_for(lambda: sql(agent, "SELECT * FROM journal UNION ALL SELECT * FROM outbox") == [])
    assert pinned("ebb_plugins") == []


def test_every_pod_is_accounted_for_and_nothing_grows(crds, without_tcache):
    with contextlib.ExitStack() as stack:
        proxy = stack.enter_context(Proxy())
        agent = stack.enter_context(proxy.route(Agent(LISTEN, "--overdue-platform=60s")))
        controllers = [stack.enter_context(proxy.route(Controller(f"--listen=127.0.0.1:{port}", enable=["slo"])))
                       for port in CONTROLLER_PORTS]
        programs = [agent, *controllers]
        churn, faults = Churn(), Faults(proxy, agent, controllers)

        def endure(seconds, kinds):
            done = threading.Event()
            with ThreadPoolExecutor(1) as thread:
                striking = thread.submit(faults.strike_until, done, kinds)
                try:
                    churn.run_for(seconds)
                finally:
                    done.set()
                striking.result()
            settle(churn, agent)
            footprint = [(anonymous_kib(program), descriptors(program)) for program in programs]
            print(f"{len(churn.deleted)} pods, {drops_of(agent)} drops, {len(faults.struck)} faults,",
                  f"{len(pinned('ebb_cgroups'))} map entries; KiB and descriptors: {footprint}")
            return footprint

        began = endure(0.02 * SECONDS, {"none": contextlib.nullcontext})
        heap_at_first = live_heap_kib()
        endure(0.45 * SECONDS, faults.of_the_api | faults.kills)
        # A restart would hide a leak, so the last half has none.
        endure(0.53 * SECONDS, faults.of_the_api)
        as_leader = tuple(map(max, *began[1:]))
        cached = sum(len(api.list(kind)) for kind in CACHED_KINDS)
        for program, (kib, open_files) in zip(programs, [began[0], as_leader, as_leader]):
            assert anonymous_kib(program) < kib + 2048 + (0 if program is agent else 4 * cached)
            wait_for(lambda: descriptors(program) <= open_files + 4, "idle connections to close", timeout=90)
        # A leak could hide in the allowance for the cache, so the heap must also shrink when the cache is empty.
        wait_for(lambda: delete_cached() == 0, "no record and no history", timeout=120, interval=1)

        def heap_is_back():
            # A controller forgets deleted objects at a later deletion.
            api.delete(api.create(bare_node(f"passing-{next(churn.numbers)}")))
            assert 0 < (now := live_heap_kib()) < heap_at_first + 1024
            return now

        heap_at_last = wait_for(heap_is_back, timeout=360, interval=20)
        print(f"{cached} cached objects; live heap KiB: {heap_at_first}, {heap_at_last}")

    for uid, record in churn.finished.items():
        assert churn.deleted[uid] | ALWAYS_POSSIBLE >= set(causes(record)), record
        assert sum(phases(record).values()) == record["status"]["durationMs"]
        if record["status"]["evidence"] == "Kernel" and churn.deleted[uid]:
            assert churn.deleted[uid] & set(causes(record)), record
    assert len(churn.finished) > len(churn.deleted) * 0.8
