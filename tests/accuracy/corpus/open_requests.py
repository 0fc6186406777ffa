"""Requests that are open when the server exits. A sleep keeps late clients out of these cases."""

from ..case import Case, Container, Load, Loss, RootCause, Stop, pod
from ..servers import (APACHE, GUNICORN, HAPROXY, LIGHTTPD, NGINX, PGBOUNCER, POSTGRES, PUMA, SHELL, STARMAN,
                       SUPERVISORD, TINI, TOMCAT, TRAEFIK, go, node)
from .terms import CUT, SLEEP, SLOW_REQUESTS, cut_without

GO_EXITS = go("exit").but(sleep=SLEEP)
GO_DRAINS = go("drain").but(sleep=SLEEP)
WEB_SOCKETS = Container("node /programs/websocket.js", sleep=SLEEP)
BACKEND = node("exit").but(name="backend")
FRONT_PROXY = HAPROXY.but(sleep=SLEEP, UPSTREAM="$(BACKEND):8080")
GRPC_CALLS = Load("grpc", rate=5, seconds=4.5)
IMPATIENT_GUNICORN = GUNICORN.but(sleep=SLEEP, GUNICORN_CMD_ARGS="--graceful-timeout=1")
IMPATIENT_SUPERVISOR = SUPERVISORD.but(sleep=SLEEP, PROGRAM=node("drain").command, PATIENCE=1)


def grpc(grace: int) -> Container:
    return Container(f"python3 -m programs.grpc_server {grace}", sleep=SLEEP)


CRASHES = Container("node /programs/crashes.js", sleep=SLEEP, hook="kill 1; sleep 5")

CASES = [
    Case("go-exits", "Go's main returns at the signal.",
         pod(GO_EXITS), (SLOW_REQUESTS,), CUT, repaired=pod(GO_DRAINS)),
    Case("go-back-to-back", "The same, while most requests follow the last answer at once.",
         pod(GO_EXITS), (Load(connections=12, seconds=4), SLOW_REQUESTS), CUT, stops=3,
         repaired=pod(GO_DRAINS, takes=20)),
    Case("go-tls", "The same, while most requests are the first of a TLS connection.",
         pod(GO_EXITS), (Load("https", 8443, rate=6, seconds=8), SLOW_REQUESTS), CUT, stops=3,
         repaired=pod(GO_DRAINS, takes=20)),
    Case("go-host-network", "The same, on the node's network.",
         pod(GO_EXITS, host_network=True, replicas=2), (Load(rate=8, seconds=8),), CUT, stop=Stop.DRAIN,
         repaired=pod(GO_DRAINS, host_network=True, replicas=2, takes=20)),
    Case("node-killed-by-hook", "The preStop hook signals Node.js itself, which exits at once.",
         pod(node("exit").but(sleep=SLEEP, hook="kill 1; sleep 5"), takes=20), (SLOW_REQUESTS,), CUT,
         repaired=pod(node("drain").but(sleep=SLEEP), takes=20)),
    Case("node-crashes-in-hook", "The same signal makes Node.js crash, before the runtime has sent its own.",
         pod(CRASHES, takes=20), (SLOW_REQUESTS,),
         RootCause(Loss.REQUESTS, ("CrashedOnShutdown",), remedies=("FixCrash",)),
         repaired=pod(CRASHES.but(FIXED=1, hook=""), takes=20)),
    Case("node-under-shell", "tini signals a shell, which exits and takes Node.js with it.",
         pod(node("drain").but(sleep=SLEEP, wrapper=TINI.format(SHELL)), takes=20), (SLOW_REQUESTS,),
         RootCause(Loss.REQUESTS, ("ChildrenKilled",), remedies=("ExecServer",)),
         repaired=pod(node("drain").but(sleep=SLEEP), takes=20)),
    Case("node-websockets", "Node.js exits with WebSockets open, and sends no close frame.",
         pod(WEB_SOCKETS), (Load("websocket", connections=4),), CUT, repaired=pod(WEB_SOCKETS.but(FIXED=1), takes=20)),
    Case("grpc-streams", "A gRPC server cancels the calls that are open on one HTTP/2 connection.",
         pod(grpc(0), takes=20), (Load("grpc", rate=2, seconds=4),), CUT, repaired=pod(grpc(15), takes=20)),
    Case("grpc-many-streams", "The same, with so many calls that their cancellation is a long message.",
         pod(grpc(0), takes=20), (GRPC_CALLS,), CUT, stops=3, repaired=pod(grpc(15), takes=20)),
    Case("grpc-short-wait", "A gRPC server waits only 1 s for its calls.",
         pod(grpc(1), takes=20), (GRPC_CALLS,), CUT, repaired=pod(grpc(15), takes=20)),
    Case("nginx-downloads", "nginx gets SIGTERM, its fast stop, during downloads.",
         pod(NGINX.but(sleep=SLEEP, signal="SIGTERM")), (SLOW_REQUESTS,), CUT,
         repaired=pod(NGINX.but(sleep=SLEEP), takes=20)),
    Case("apache-sigterm", "Apache gets SIGTERM, its fast stop.",
         pod(APACHE.but(sleep=SLEEP, signal="SIGTERM"), takes=20), (SLOW_REQUESTS,), CUT,
         repaired=pod(APACHE.but(sleep=SLEEP), takes=20)),
    Case("starman-sigterm", "Starman gets SIGTERM, and is graceful only on SIGQUIT.",
         pod(STARMAN.but(sleep=SLEEP), takes=20), (SLOW_REQUESTS,), CUT,
         repaired=pod(STARMAN.but(sleep=SLEEP, signal="SIGQUIT"), takes=20)),
    Case("tomcat-short-wait", "Tomcat waits only 2 s for its requests.",
         pod(TOMCAT.but(sleep=SLEEP)), (Load(rate=2, seconds=16),), cut_without("gracefulStopAwaitMillis"),
         repaired=pod(TOMCAT.but(sleep=SLEEP, AWAIT_MILLIS=20000), takes=25)),
    Case("haproxy-sigterm", "HAProxy gets SIGTERM, its hard stop.",
         pod(FRONT_PROXY.but(signal="SIGTERM")), (Load(port=8000, rate=2, seconds=8),), CUT, beside=(BACKEND,),
         repaired=pod(FRONT_PROXY, takes=20)),
    Case("lighttpd-sigterm", "lighttpd gets SIGTERM, and is graceful only on SIGINT.",
         pod(LIGHTTPD.but(sleep=SLEEP)), (SLOW_REQUESTS,), CUT, beside=(BACKEND,),
         repaired=pod(LIGHTTPD.but(sleep=SLEEP, signal="SIGINT"))),
    Case("traefik-short-wait", "traefik waits only 1 s for its requests.",
         pod(TRAEFIK.but(sleep=SLEEP, WAIT=1)), (SLOW_REQUESTS,), cut_without("graceTimeOut"), beside=(BACKEND,),
         repaired=pod(TRAEFIK.but(sleep=SLEEP, WAIT=20))),
    Case("gunicorn-short-wait", "gunicorn kills its workers after 1 s.",
         pod(IMPATIENT_GUNICORN), (SLOW_REQUESTS,), cut_without("--graceful-timeout"),
         repaired=pod(IMPATIENT_GUNICORN.but(GUNICORN_CMD_ARGS="--graceful-timeout=20"))),
    Case("puma-sigquit", "puma's image has inherited the stop signal SIGQUIT, on which Ruby exits at once.",
         pod(PUMA.but(sleep=SLEEP, signal="SIGQUIT")), (SLOW_REQUESTS,), CUT, repaired=pod(PUMA.but(sleep=SLEEP))),
    Case("supervisord-short-wait", "supervisord kills Node.js after 1 s.",
         pod(IMPATIENT_SUPERVISOR), (SLOW_REQUESTS,), cut_without("stopwaitsecs"),
         repaired=pod(IMPATIENT_SUPERVISOR.but(PATIENCE=20), takes=20)),
    Case("pgbouncer-transactions", "pgbouncer gets SIGTERM while transactions are open.",
         pod(PGBOUNCER.but(sleep=SLEEP)), (Load("transaction", 6432, rate=2, seconds=8),), CUT, beside=(POSTGRES,),
         repaired=pod(PGBOUNCER.but(sleep=SLEEP, signal="SIGINT"), takes=20)),
]
