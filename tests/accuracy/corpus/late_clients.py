"""Clients that still come after the server has stopped listening."""

from ..case import Case, Container, Load, Loss, RootCause, Stop, pod
from ..servers import COREDNS, GUNICORN, PUMA, REDIS, UVICORN, go, node
from .terms import LAG, LATE_CLIENTS, LONG_SLEEP, QUICK_REQUESTS, SLOW_REQUESTS

MANY_PORTS = Container("node /programs/many_ports.js")
# If the next pod is ready at once, kube-proxy can go straight from the old one to it, and never rejects a request.
SLOW_TO_START = REDIS.but(wrapper='sh -c "sleep 3; exec {}"')

CASES = [
    Case("node-refuses", "Node.js closes its listener, and stays to finish its requests.",
         pod(node("drain"), takes=20), (SLOW_REQUESTS,), LATE_CLIENTS, lag=LAG,
         repaired=pod(node("drain").but(sleep=LONG_SLEEP), takes=20)),
    Case("go-refuses", "Go does the same. Its listeners use MPTCP.",
         pod(go("drain"), takes=20), (SLOW_REQUESTS,), LATE_CLIENTS, lag=LAG,
         repaired=pod(go("drain").but(sleep=LONG_SLEEP), takes=20)),
    Case("gunicorn-no-sleep", "gunicorn is gone before most late clients come.",
         pod(GUNICORN, takes=20), (QUICK_REQUESTS,), LATE_CLIENTS, lag=3,
         repaired=pod(GUNICORN.but(sleep=LONG_SLEEP), takes=20)),
    Case("uvicorn-ingress", "uvicorn has no sleep, and traefik goes on calling it for 12 s.",
         pod(UVICORN, takes=20), (Load(rate=10),), LATE_CLIENTS, lag=12, ingress=True,
         repaired=pod(UVICORN.but(sleep=20), grace=60, takes=30)),
    Case("puma-slow-balancer", "Every late request comes after the network of puma's pod has gone.",
         pod(PUMA, takes=20), (Load(rate=2),), LATE_CLIENTS, lag=8, stop=Stop.QUIET_ROLLOUT,
         repaired=pod(PUMA.but(sleep=15), takes=20)),
    Case("coredns-udp", "CoreDNS has no sleep, and its lookups use UDP.",
         pod(COREDNS), (Load("dns", 5353, rate=10),), RootCause(Loss.REQUESTS, ("DatagramsDropped",)), lag=LAG,
         repaired=pod(COREDNS.but(sleep=LONG_SLEEP))),
    Case("node-twelve-ports", "Clients are refused on the last of twelve listeners.",
         pod(MANY_PORTS, takes=20), (SLOW_REQUESTS,), LATE_CLIENTS, lag=LAG,
         repaired=pod(MANY_PORTS.but(sleep=LONG_SLEEP), takes=20)),
    Case("go-new-sandbox", "Clients are refused by a pod whose sandbox was once replaced.",
         pod(go("drain"), takes=20), (SLOW_REQUESTS,), LATE_CLIENTS, lag=LAG, stop=Stop.NEW_SANDBOX, stops=10,
         repaired=pod(go("drain").but(sleep=LONG_SLEEP), takes=20)),
    Case("redis-only-replica", "The only replica goes before the next one starts, so no sleep can help.",
         pod(SLOW_TO_START, recreate=True), (Load("push-job", 6379, rate=20),),
         RootCause(Loss.REQUESTS, ("NoReadyReplica",), remedies=("KeepReplica",)),
         repaired=pod(SLOW_TO_START.but(sleep=LONG_SLEEP))),
]
