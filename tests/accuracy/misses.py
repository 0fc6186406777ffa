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
    # Requests that are not counted.
    Miss("No count after the pod's network has gone",
         each(COUNT, "gunicorn-no-sleep", "uvicorn-ingress") | each(ALL, "puma-slow-balancer")),
    Miss("UDP not traced", each(ALL, "coredns-udp")),
    Miss("Only eight ports counted", each(ALL, "node-twelve-ports")),
    Miss("The old sandbox's counters read", each(ALL, "go-new-sandbox")),
    Miss("The node's network not watched", each(ALL, "go-host-network")),
    Miss("A proxy's failed calls not counted",
         each(ALL, "php-sleep-on-nginx", "php-no-timeout", "mesh-native", "mesh-transparent")),
    Miss("The application blamed as a sidecar", each(CAUSE, "mesh-container")),
    Miss("A proxy's orderly close not noticed", each(ALL, "egress-held-connection")),
    Miss("A request taken as answered after a TLS ticket, or in the jiffy of the last answer",
         each(COUNT, "go-back-to-back", "go-tls")),
    Miss("Work on a connection taken as idle if the server sent last",
         each(ALL, "nginx-downloads", "node-websockets", "grpc-streams", "pgbouncer-transactions")),
    Miss("No cut counted before the runtime's signal", each(ALL, "node-killed-by-hook")),
    Miss("No record of a restart", each(ALL, "go-liveness-kill") | each(VERIFY, "go-liveness-kill-repaired")),
    Miss("No harm for a Service without a pod", each(COUNT | CAUSE | FIX, "redis-only-replica")),
    Miss("No harm for lost work",
         each(VERIFY | CAUSE | FIX, "worker-under-tini", "celery-dumb-init", "job-deadline")
         | each(CAUSE | FIX, "celery-long-job")),

    # False alarms.
    Miss("Refusals estimated from the pod's accept rate",
         each(VERIFY | COUNT, "go-metrics-sidecar", "go-calls-itself")),
    Miss("Scrapes, health checks and relayed probes taken for clients",
         each(VERIFY | COUNT, "node-scraped", "node-health-checked", "node-relayed-probe")),
    Miss("A command that needs no answer yet taken as cut",
         each(VERIFY | COUNT, "redis-blocked-clients", "memcached-noreply")),
    Miss("A helper taken for a killed server", each(VERIFY, "rabbitmq-idle")),
    Miss("A `Warning` for finishing requests",
         each(VERIFY, "uvicorn-finishes", "go-exits-repaired", "php-no-timeout-repaired")),

    # Waits and advice.
    Miss("No wait for requests, idleness, a lock or the node's CPU",
         each(CAUSE, "uvicorn-finishes", "python-starved")
         | each(CAUSE | FIX, "node-kept-alive", "python-joins-thread")),
    Miss("Unix, half-closed and children's connections not read",
         each(CAUSE | FIX, "node-unix-sessions", "node-close-wait", "postgres-idle-pool")),
    Miss("An MPTCP listener taken as closed", each(CAUSE | FIX, "go-still-listening")),
    Miss("A polling hook taken as asleep", each(CAUSE | FIX, "hook-polls")),
    Miss("One pod's wait given to the whole drain", each(CAUSE, "drain-two-waits")),
    Miss("No sleep measured from late requests on old connections", each(CAUSE, "go-ingress-keep-alive")),
    Miss("A sleep measured only while the pod lives", each(FIX, "uvicorn-ingress")),
    Miss("An init advised, which still drops the job", each(FIX, "worker-no-handler")),
    Miss("Advice that names no setting to apply",
         each(FIX, "go-exits", "go-back-to-back", "go-tls", "apache-sigterm", "starman-sigterm", "tomcat-short-wait",
              "node-idle-connection", "drain-two-waits")),
]


def known_misses(case: str) -> set[Check]:
    return {check for miss in MISSES for check in miss.checks.get(case, ())}
