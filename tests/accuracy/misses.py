"""What today's ebbtrace gets wrong or does not watch. docs/accuracy.md has the same reasons.

When a change mends one, save the case's capture again, and delete it here.
"""

from typing import NamedTuple

from .score import Check

VERIFY, COUNT, CAUSE, FIX = {Check.VERIFY}, {Check.COUNT}, {Check.CAUSE}, {Check.FIX}
ALL = set(Check)


class Miss(NamedTuple):
    reason: str
    checks: dict[str, set[Check]]  # by case


def each(checks: set[Check], *cases: str) -> dict[str, set[Check]]:
    return dict.fromkeys(cases, checks)


MISSES = [
    Miss("The streams of HTTP/2 are not watched", each(ALL, "grpc-streams", "grpc-many-streams", "grpc-short-wait")),
    Miss("Blocked or no-reply commands are not watched", each(VERIFY, "redis-blocked-clients", "memcached-noreply")),
    Miss("Requests that a Service without a pod rejects are not counted", each(COUNT, "redis-only-replica")),
]


def known_misses(case: str) -> set[Check]:
    return {check for miss in MISSES for check in miss.checks.get(case, ())}
