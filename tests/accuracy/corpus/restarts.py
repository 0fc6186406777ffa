"""The kubelet or the kernel ends a container while its pod goes on. A twin is not restarted, and is then rolled."""

from typing import Any

from ..case import Case, Container, Json, Load, Loss, RootCause, Stop, Workload, pod
from ..servers import NGINX, POSTGRES, PUMA, REDIS, SHELL, TOMCAT, UVICORN, answering, go
from .terms import SLEEP


def probed(container: Container, **probes: Json | None) -> Container:
    return container.but(more=container.more | {f"{kind}Probe": probe for kind, probe in probes.items()})


def running(*command: str, **fields: int) -> Json:
    return {"exec": {"command": list(command)}, "periodSeconds": 1, "timeoutSeconds": 10, **fields}


def unwell(mode: str, timeout: int, **changes: Any) -> Workload:
    server = Container(f"node /programs/unwell.js {mode}").but(**changes)
    return pod(probed(server, liveness=answering(8080, timeoutSeconds=timeout, failureThreshold=3)))


def deadlock(options: str, failures: int, **changes: Any) -> Workload:
    server = Container(f"python3 -m gunicorn --bind=:8080 {options} programs.deadlock").but(**changes)
    return pod(probed(server, startup=answering(8080, failureThreshold=600),
                      liveness=answering(8080, timeoutSeconds=2, failureThreshold=failures)), grace=4)


def postgres(failures: int) -> Workload:
    check = running("/usr/lib/postgresql/15/bin/pg_isready", "--host=127.0.0.1", failureThreshold=failures)
    return pod(probed(POSTGRES.but(cpu_limit="300m"), startup=check), grace=10)


def uvicorn(address: str) -> Workload:
    listens = running("wget", "-qO-", "127.0.0.1:8080/0", failureThreshold=600)
    return pod(probed(UVICORN.but(command=UVICORN.command.replace("0.0.0.0", address)), startup=listens,
                      liveness=answering(8080, timeoutSeconds=10)))


def redis(limit: str) -> Workload:
    return pod(REDIS.but(command="/programs/redis-fills.sh", more={"resources": {"limits": {"memory": limit}}}))


def puma(timeout: int) -> Workload:
    return pod(probed(PUMA, liveness=running("wget", "-qO-", "127.0.0.1:8080/2000", timeoutSeconds=timeout)))


def failed_probe(reason: str, *remedies: str, waits: tuple[str, ...] = ()) -> RootCause:
    return RootCause(Loss.RESTART, ("ProbeFailed",), waits, reason=reason, remedies=remedies)


def restart(name: str, story: str, workload: Workload, cause: RootCause, repaired: Workload, *load: Load) -> Case:
    return Case(name, story, workload, load, cause, repaired, Stop.RESTART)


GO = probed(go("drain").but(sleep=SLEEP), readiness=answering(8080, "/health", failureThreshold=1),
            liveness=answering(8080, "/health", failureThreshold=2))
WATCHED_TOMCAT = probed(TOMCAT.but(cpu_limit="500m"), readiness=answering(8080),
                        liveness=answering(8080, timeoutSeconds=10, failureThreshold=2))
HOOKED_NGINX = NGINX.but(more={"lifecycle": {"postStart": {"exec": {"command": ["sh", "-c", 'cp "$PAGE" /tmp']}}}})

CASES = [
    restart("go-liveness-kill", "Go's liveness check fails with its database, and a shell keeps the signal to itself.",
            pod(GO.but(wrapper=SHELL), replicas=2, grace=12),
            RootCause(Loss.REQUESTS, ("ProbeFailed",), reason="ProbeRejected", remedies=("FixHealthCheck",)),
            pod(GO.but(FIXED=1), replicas=2), Load(connections=16, seconds=4)),
    restart("tomcat-slow-start", "Tomcat has no startup probe, and its liveness probe gives up before it listens.",
            pod(probed(WATCHED_TOMCAT, startup=None), grace=10), failed_probe("ProbeTooEarly"), pod(WATCHED_TOMCAT)),
    restart("postgres-short-startup-probe", "The startup probe gives up while initdb runs.",
            postgres(2), failed_probe("ProbeCommandFailed"), postgres(600)),
    restart("node-stalled-loop", "A synchronous call holds up Node.js for longer than the probe waits.",
            unwell("stalls", 1), failed_probe("ProbeUnanswered"), unwell("stalls", 10)),
    restart("node-throttled-check", "The CPU limit makes the health check of Node.js too slow.",
            unwell("computes", 1, cpu_limit="100m"), failed_probe("ProbeUnanswered", waits=("CpuLimit",)),
            unwell("computes", 10)),
    restart("node-closed-listener", "Node.js closes its server after an error, and goes on running.",
            unwell("closes", 10), failed_probe("ProbeListenerClosed", "KeepListening"), unwell("closes", 10, FIXED=1)),
    restart("gunicorn-deadlock", "The only worker of gunicorn waits for a lock that it holds.",
            deadlock("", 3), failed_probe("ProbeUnanswered", "FindHang", waits=("Lock",)), deadlock("", 3, FIXED=1)),
    restart("gunicorn-full-queue", "The same, and the accept queue is short.",
            deadlock("--backlog=1", 6), failed_probe("ProbeQueueFull", "FindHang"),
            deadlock("--backlog=1", 6, FIXED=1)),
    restart("uvicorn-on-loopback", "uvicorn listens on 127.0.0.1, as it does by default.",
            uvicorn("127.0.0.1"), failed_probe("ProbeOtherAddress", "ListenOnPodAddress"), uvicorn("0.0.0.0")),
    restart("puma-slow-command", "The probe's command needs two seconds, and gets one.",
            puma(1), failed_probe("ProbeCommandTimedOut"), puma(10)),
    restart("redis-over-limit", "Redis is given more keys than its memory limit holds.",
            redis("80Mi"), RootCause(Loss.RESTART, ("OomKilled",), reason="ContainerMemory"), redis("200Mi")),
    restart("nginx-post-start", "The postStart hook of nginx copies a file that the image lacks.",
            pod(HOOKED_NGINX.but(PAGE="/missing"), grace=5),
            RootCause(Loss.RESTART, ("HookFailed",), reason="PostStartFailed", remedies=("RepairPostStart",)),
            pod(HOOKED_NGINX.but(PAGE="/etc/group"))),
]
