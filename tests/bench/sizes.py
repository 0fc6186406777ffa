from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    rounds: int  # of anything that takes many seconds
    turns: int  # of each tracer, and of anything else that takes few
    forks: int
    signals: int
    cgroups: int
    pods: int  # on the real node
    singles: int  # teardowns or deletions that are timed one at a time
    idle_seconds: int  # a whole period of the heartbeat, so that every window holds one
    nodes: int  # without kubelets
    records: int


FULL = Size(rounds=3, turns=5, forks=2000, signals=50_000, cgroups=10_000, pods=110, singles=9, idle_seconds=30,
            nodes=1000, records=10_000)

# Shows that the benchmarks run. Its figures mean little.
QUICK = Size(rounds=1, turns=1, forks=200, signals=2000, cgroups=200, pods=4, singles=2, idle_seconds=3,
             nodes=10, records=100)
