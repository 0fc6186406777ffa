"""Pods whose containers call each other, and stop in the wrong order."""

from dataclasses import replace

from ..case import Case, Load, Loss, RootCause, pod
from ..servers import HAPROXY, NGINX, PHP_FPM, PHP_FPM_ON_SOCKET, REDIS, TRANSPARENT_HAPROXY, node, script
from .terms import LAG, LATE_CLIENTS, LONG_SLEEP, SLEEP, SLOW_REQUESTS, cut_without

FRONT = NGINX.but(name="nginx", sleep=SLEEP)
APP = node("drain")
MESH = HAPROXY.but(native_sidecar=True)
TRANSPARENT_MESH = TRANSPARENT_HAPROXY.but(native_sidecar=True)
THROUGH_PROXY = (replace(SLOW_REQUESTS, port=8000),)
APP_CLOSED_FIRST = replace(LATE_CLIENTS, container="app")

EGRESS = HAPROXY.but(signal="SIGTERM", MODE="tcp", UPSTREAM="$(REDIS):6379")
PROXY_STOPPED_FIRST = RootCause(Loss.REQUESTS, ("SidecarStoppedFirst",), container="proxy")

CASES = [
    Case("php-sleep-on-nginx", "Only nginx sleeps, and php-fpm's Unix socket closes at once.",
         pod(FRONT.but(sleep=LONG_SLEEP), PHP_FPM_ON_SOCKET, takes=20), (Load(port=8081, rate=2),),
         replace(LATE_CLIENTS, container="php"), lag=LAG,
         repaired=pod(FRONT.but(sleep=LONG_SLEEP), PHP_FPM_ON_SOCKET.but(native_sidecar=True), takes=20)),
    Case("php-no-timeout", "Both sleep, but php-fpm's process_control_timeout is 0, so it ends its workers at once.",
         pod(FRONT, PHP_FPM.but(sleep=SLEEP), takes=20), (replace(SLOW_REQUESTS, port=8082),),
         cut_without("process_control_timeout"),
         repaired=pod(FRONT, PHP_FPM.but(sleep=SLEEP, CONTROL_TIMEOUT=20))),
    Case("mesh-native", "Behind HAProxy as a native sidecar, the application has no sleep.",
         pod(APP, MESH, takes=20), THROUGH_PROXY, APP_CLOSED_FIRST, lag=LAG,
         repaired=pod(APP.but(sleep=LONG_SLEEP), MESH, takes=20)),
    Case("mesh-container", "The same, with HAProxy as an ordinary container that sleeps.",
         pod(APP, HAPROXY.but(sleep=LONG_SLEEP), takes=20), THROUGH_PROXY, APP_CLOSED_FIRST, lag=LAG,
         repaired=pod(APP.but(sleep=LONG_SLEEP), HAPROXY.but(sleep=LONG_SLEEP), takes=20)),
    Case("mesh-transparent", "The native sidecar calls the application from the client's own address.",
         pod(APP, TRANSPARENT_MESH, takes=20), THROUGH_PROXY, APP_CLOSED_FIRST, lag=LAG,
         repaired=pod(APP.but(sleep=LONG_SLEEP), TRANSPARENT_MESH, takes=20)),
    Case("egress-new-connection", "The application dials its proxy during the shutdown, and the proxy has exited.",
         pod(script("reporter new"), EGRESS, takes=20), cause=PROXY_STOPPED_FIRST, beside=(REDIS,),
         repaired=pod(script("reporter new"), EGRESS.but(native_sidecar=True), takes=20)),
    Case("egress-held-connection", "The same, on a connection that it already had.",
         pod(script("reporter held"), EGRESS, takes=20), cause=PROXY_STOPPED_FIRST, beside=(REDIS,),
         repaired=pod(script("reporter held"), EGRESS.but(native_sidecar=True), takes=20)),
]
