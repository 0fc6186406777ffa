"""Stops that use up their grace period, although nothing is in progress."""

from dataclasses import replace

from ..case import Case, Container, Load, Loss, RootCause, Stop, pod
from ..servers import HAPROXY, POSTGRES, REDIS, SHELL, UVICORN, go, node, script
from .terms import SLEEP

GRACE = 4
# These describe the repair of each wait in the code.
REMEDIES = {"Connections": ("CloseConnections", "LimitStreams", "ChangeSetting"), "Idle": ("CloseHandles",),
            "Lock": ("EndThread",), "Peer": ("LimitCalls",), "Child": ("SignalChild",)}
IGNORED = RootCause(Loss.TIME, ("SignalIgnored",), remedies=("HandleSignal", "HandleSignalOrUseInit"))


def killed(*waits: str) -> RootCause:
    return RootCause(Loss.TIME, ("KilledAtDeadline",), waits, remedies=REMEDIES.get(waits[0], ()))


IDLE = Load("idle", connections=2, seconds=1)
SESSIONS = Container("node /programs/sessions.js 8080")
UNIX_SESSIONS = Container("node /programs/sessions.js /shared/app.sock", ports=(), ready_file="/shared/app.sock")
UNIX_PROXY = HAPROXY.but(native_sidecar=True, signal="SIGTERM", MODE="tcp", UPSTREAM="/shared/app.sock")
FINISHED = Container("node /programs/finished.js")
# Redis waits for the end of the line, which never comes.
CALLER = node("peer").but(PEER="$(REDIS):6379")
# The server's answer is always "ok".
POLL = "until wget -qO- 127.0.0.1:8080/0 | grep -q drained; do sleep 1; done"
COMPUTE = script("compute")
PINNED = COMPUTE.but(wrapper="taskset -c 0 {}")
HOG = Container("sh -c 'touch /tmp/ready; trap exit TERM; sleep 1000 & wait'", "hog", ports=(), cpu_request="40m",
                hook="taskset -c 0 timeout 5 sh -c 'while :; do :; done'; true")

CASES = [
    Case("node-no-handler", "Node.js is PID 1 and has no handler.",
         pod(node("none"), grace=GRACE), cause=IGNORED, repaired=pod(node("exit"))),
    Case("redis-sigquit", "Redis's image has inherited the stop signal SIGQUIT, for which it has no handler.",
         pod(REDIS.but(signal="SIGQUIT"), grace=GRACE), cause=IGNORED, repaired=pod(REDIS)),
    Case("uvicorn-sigquit", "The same, for uvicorn.",
         pod(UVICORN.but(signal="SIGQUIT"), grace=GRACE), cause=IGNORED, repaired=pod(UVICORN)),
    Case("go-behind-shell", "A shell runs Go, and does not pass the signal on.",
         pod(go("drain").but(wrapper=SHELL), grace=GRACE),
         cause=RootCause(Loss.TIME, ("SignalNotForwarded",), remedies=("ExecProgram",)), repaired=pod(go("drain"))),
    Case("node-idle-connection", "Node.js waits for idle clients to leave.",
         pod(node("drain"), grace=GRACE), (IDLE,), killed("Connections"),
         repaired=pod(node("drain").but(sleep=SLEEP, FIXED=1))),
    Case("node-unix-sessions", "Node.js has a periodic timer, and waits for clients on a Unix socket.",
         pod(UNIX_SESSIONS, UNIX_PROXY, grace=GRACE), (replace(IDLE, port=8000),), killed("Connections"),
         repaired=pod(UNIX_SESSIONS.but(sleep=SLEEP, FIXED=1), UNIX_PROXY, takes=20)),
    Case("node-close-wait", "The same, for TCP sessions that their clients have closed.",
         pod(SESSIONS, grace=GRACE), (Load("idle", rate=2),), killed("Connections"),
         repaired=pod(SESSIONS.but(sleep=SLEEP, FIXED=1))),
    Case("postgres-idle-pool", "On SIGTERM, PostgreSQL waits for an idle pool, whose sessions its children hold.",
         pod(POSTGRES.but(signal="SIGTERM"), grace=GRACE), (replace(IDLE, protocol="idle-session", port=5432),),
         killed("Connections"), repaired=pod(POSTGRES.but(sleep=SLEEP), takes=20)),
    Case("node-kept-alive", "Node.js has finished, and only its idle connection to Redis keeps it alive.",
         pod(FINISHED, grace=GRACE), cause=killed("Idle"), beside=(REDIS,), repaired=pod(FINISHED.but(FIXED=1))),
    Case("python-joins-thread", "Python joins a thread that never ends.",
         pod(script("joiner"), grace=GRACE), cause=killed("Lock"), repaired=pod(script("joiner").but(FIXED=1))),
    Case("go-still-listening", "Go sleeps for longer than it may. It still listens, with MPTCP, and has idle clients.",
         pod(go("sleep"), grace=GRACE), (IDLE,), killed("Timer"),
         repaired=pod(go("sleep"), takes=20)),
    Case("hook-polls", "A preStop script asks a local port each second whether it may go on, and it never may.",
         pod(go("drain").but(hook=POLL), grace=GRACE),
         cause=RootCause(Loss.TIME, ("SlowHook",), ("Peer",), remedies=("LimitPolling",)),
         repaired=pod(go("drain").but(hook=POLL.replace("drained", "ok")), takes=10)),
    Case("python-cpu-limit", "A CPU limit throttles the shutdown.",
         pod(COMPUTE.but(cpu_request="100m", cpu_limit="100m"), grace=GRACE), cause=killed("CpuLimit"),
         repaired=pod(COMPUTE.but(cpu_request="200m"), takes=20)),
    Case("python-starved", "The shutdown has no limit, but another program takes nearly all of its CPU.",
         pod(PINNED, HOG, grace=GRACE), cause=killed("NodeCpu"),
         repaired=pod(PINNED.but(cpu_request="200m"), HOG, takes=20)),
    Case("drain-two-waits", "In one drain, one Node.js waits for a silent peer and another for a child.",
         pod(CALLER, grace=GRACE, replicas=2), cause=killed("Peer", "Child"), stop=Stop.DRAIN, beside=(REDIS,),
         repaired=pod(CALLER.but(FIXED=1), replicas=2, takes=10),
         neighbour=Case("child", "", pod(node("child"), grace=GRACE, replicas=2), cause=killed("Child"),
                        repaired=pod(node("child").but(FIXED=1), replicas=2, takes=10))),
]
