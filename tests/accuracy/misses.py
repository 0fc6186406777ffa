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
    Miss("The streams of HTTP/2 not watched", each(ALL, "grpc-streams")),
    Miss("Commands that need no answer yet not watched", each(VERIFY, "redis-blocked-clients", "memcached-noreply")),
    Miss("No record of a restart", each(ALL, "go-liveness-kill") | each(VERIFY, "go-liveness-kill-repaired")),
    Miss("No harm for a Service without a pod", each(COUNT | CAUSE | FIX, "redis-only-replica")),
    Miss("No harm for lost work",
         each(VERIFY | CAUSE | FIX, "worker-under-tini", "celery-dumb-init", "job-deadline")
         | each(CAUSE, "celery-long-job")),
    Miss("No wait for requests, idleness, a lock or the node's CPU",
         each(CAUSE, "uvicorn-finishes", "python-starved")
         | each(CAUSE | FIX, "node-kept-alive", "python-joins-thread")),
    Miss("Unix, half-closed and children's connections not read",
         each(CAUSE | FIX, "node-unix-sessions", "node-close-wait", "postgres-idle-pool")),
    Miss("An MPTCP listener taken as closed", each(CAUSE, "go-still-listening")),
    Miss("A polling hook taken as asleep", each(CAUSE | FIX, "hook-polls")),
    Miss("One pod's wait given to the whole drain", each(CAUSE, "drain-two-waits")),
    Miss("An init advised, which still drops the job", each(FIX, "worker-no-handler")),
    Miss("Advice that names no setting to apply",
         each(FIX, "go-exits", "go-back-to-back", "go-tls", "go-host-network", "node-killed-by-hook", "node-websockets",
              "nginx-downloads", "apache-sigterm", "starman-sigterm", "tomcat-short-wait", "pgbouncer-transactions",
              "php-no-timeout", "node-idle-connection", "drain-two-waits")),
]


def known_misses(case: str) -> set[Check]:
    return {check for miss in MISSES for check in miss.checks.get(case, ())}
