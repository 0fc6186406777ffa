"""Stops that lose nothing, and look as if they did."""

from ..case import Case, Load, RootCause, Stop, pod
from ..servers import (GUNICORN, HAPROXY, HEALTH_CHECKS, MEMCACHED, NGINX, NODE_EXPORTER, PROMETHEUS, PUMA, RABBITMQ,
                       REDIS, TINI, UVICORN, answering, go, node, script)
from .terms import LONG_SLEEP, QUICK_REQUESTS, SLEEP, SLOW_REQUESTS

# It closes its listener, and exits 3 s later.
LINGERS = node("timer")
SELF_CALLER = script("self_caller").but(name="caller", wrapper=TINI)

CASES = [
    Case("uvicorn-finishes", "uvicorn takes some seconds to finish its requests.",
         pod(UVICORN.but(sleep=SLEEP)), (Load(rate=2, seconds=9),), RootCause(None, ("SlowShutdown",), ("Requests",))),
    Case("puma-finishes", "puma does the same, and its pod declares that time.",
         pod(PUMA.but(sleep=SLEEP), takes=20), (SLOW_REQUESTS,)),
    Case("gunicorn-drained", "A drain moves gunicorn to the other node under load.",
         pod(GUNICORN.but(sleep=SLEEP), replicas=2, takes=20), (QUICK_REQUESTS,), stop=Stop.DRAIN),
    Case("nginx-ingress", "nginx sleeps behind traefik.",
         pod(NGINX.but(sleep=LONG_SLEEP)), (QUICK_REQUESTS,), ingress=True),
    Case("go-ingress-keep-alive", "Late requests come on a connection that traefik already had.",
         pod(go("drain").but(sleep=LONG_SLEEP)), (Load(connections=1, pause=0.1),), RootCause(None, needs_sleep=True),
         lag=2, ingress=True),
    Case("go-metrics-sidecar", "A busy server sleeps, and an exporter that nobody calls exits at once.",
         pod(go("drain").but(sleep=SLEEP), NODE_EXPORTER, replicas=2), (Load(rate=40),)),
    Case("go-calls-itself", "The pod's only caller is one of its own containers.",
         pod(go("drain"), SELF_CALLER, replicas=2)),
    Case("node-probed", "Only the kubelet's readiness probe is refused.",
         pod(LINGERS.but(more={"readinessProbe": answering(8080)}), takes=20)),
    Case("node-relayed-probe", "HAProxy relays that probe to the application, which has closed its listener.",
         pod(LINGERS, HAPROXY.but(sleep=SLEEP, more={"readinessProbe": answering(8000)}), takes=20)),
    Case("node-health-checked", "Only HAProxy's health checks of the pod's address are refused.",
         pod(LINGERS, takes=20), monitor=HEALTH_CHECKS),
    Case("node-scraped", "Only the scrapes of Prometheus are refused.",
         pod(LINGERS, takes=20), monitor=PROMETHEUS),
    Case("redis-blocked-clients", "Redis exits while its clients wait in BLPOP.",
         pod(REDIS.but(sleep=SLEEP)), (Load("await-job", 6379, connections=4, seconds=2, pause=0.05),)),
    Case("memcached-noreply", "memcached exits after commands that need no answer.",
         pod(MEMCACHED.but(sleep=SLEEP), takes=20), (Load("noreply", 11211, connections=2, seconds=1),)),
    Case("rabbitmq-idle", "RabbitMQ has no client, and leaves epmd behind.", pod(RABBITMQ, takes=25)),
]
