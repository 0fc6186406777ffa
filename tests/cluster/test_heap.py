"""Live heap bytes after some churn, and after ten times as much. RSS cannot tell a leak from fragmentation."""

import contextlib
import itertools

import pytest

from harness import NODE, Agent, Controller, api, pod, start_pods, wait_for, workload
from harness.agents import metric, pinned
from harness.colocation import bare_node
from harness.proxy import Proxy

PORTS = {"agent": 9464, "leader": 9465, "standby": 9466}
FINISHED = "ebb_pod_teardown_duration_seconds_count"
FATES = [workload("clean"), workload("no-handler"), workload("never-exit")] * 10
# An idle connection to the API server holds about 100 KiB, and their number varies. The 270 further pods, or as many
# Nodes, would exceed this by leaking 1 KiB each, which is a tenth of one timeline.
MARGIN = 256 * 1024

pytestmark = pytest.mark.full


def test_ten_times_the_churn_leaves_no_more_on_the_heap(crds, without_tcache, capsys):
    numbers = itertools.count()

    def listening(role):
        return f"--listen=127.0.0.1:{PORTS[role]}"

    def churn(rounds):
        for _ in range(rounds):
            nodes = [api.create(bare_node(f"passing-{next(numbers)}")) for _ in FATES]
            pods = start_pods(*(pod(f"passing-{next(numbers)}", command, grace=2, spec={"nodeName": NODE})
                                for command in FATES))
            finished = metric(FINISHED) + len(pods)
            for each in pods + nodes:
                api.delete(each)
            with proxy.answering(410, "GET", "watch=true") as expired:
                proxy.sever()
                wait_for(lambda: expired.hits, timeout=60)
            # A record can expire while the watches back off, so the test asks the agent.
            wait_for(lambda: metric(FINISHED) == finished and metric("ebb_outbox_records") == 0, timeout=120)
        wait_for(lambda: not api.list("PodTeardown") and not api.list("NodeTeardown"), timeout=180, interval=1)
        wait_for(lambda: all(entry["accounted"] for entry in pinned("ebb_cgroups")), timeout=120, interval=1)

    def live_bytes():
        return {role: metric("ebb_heap_live_bytes", port) for role, port in PORTS.items()}

    def is_back_to(once):
        # A controller remembers a deleted object for three minutes, and forgets it at a later deletion.
        api.delete(api.create(bare_node(f"passing-{next(numbers)}")))
        tenfold = live_bytes()
        assert all(0 < tenfold[role] < once[role] + MARGIN for role in PORTS), (once, tenfold)
        return tenfold

    with contextlib.ExitStack() as stack:
        proxy = stack.enter_context(Proxy())
        stack.enter_context(proxy.route(Agent(listening("agent"))))
        for role in ("leader", "standby"):
            stack.enter_context(proxy.route(Controller(listening(role), "--keep-for=40s", enable=["slo"])))
        churn(1)
        once = live_bytes()
        churn(9)
        tenfold = wait_for(lambda: is_back_to(once), timeout=360, interval=20)
    with capsys.disabled():
        print("live heap KiB:", {role: (once[role] // 1024, tenfold[role] // 1024) for role in PORTS})
