"""Loads and root causes that many cases share."""

from ..case import Load, Loss, RootCause

# Seconds. Each leaves a wide margin for a kubelet or a kube-proxy that is late.
SLEEP = 5  # outlasts kube-proxy
LAG = 4  # outlasts a server's way to its signal
LONG_SLEEP = 10  # outlasts that lag, or traefik

QUICK_REQUESTS = Load(rate=20)
# Some are still open when SLEEP ends.
SLOW_REQUESTS = Load(rate=2, seconds=8)

LATE_CLIENTS = RootCause(Loss.REQUESTS, ("ConnectionsRefused", "ConnectionsDropped"))
CUT = RootCause(Loss.REQUESTS, ("RequestsCut",), remedies=("FinishRequests", "ChangeSetting"))


def cut_without(setting: str) -> RootCause:
    return RootCause(Loss.REQUESTS, ("RequestsCut",), remedies=(*CUT.remedies, "RaiseWorkerTimeout"), setting=setting)
