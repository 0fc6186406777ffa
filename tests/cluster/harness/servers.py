"""Pods that run Debian's servers; see tests/servers/README.md."""

import functools
import socket

from .commands import run
from .lab import REPO
from .pods import pod, timestamps, start_pods
from .waiting import wait_for

PORT = 8080
NODE_JS = ["node", "/app/server.js"]
ASYNCIO = ["python3", "/app/evented.py"]
PYTHON = ["python3", "/app/blocking.py"]
GUNICORN = ["python3", "-m", "gunicorn", f"--bind=:{PORT}", "--chdir=/app", "wsgi"]
NGINX = ["sh", "-c", "echo root:x:0:0::/: >/etc/passwd; echo root:x:0: >/etc/group; "
                     "exec nginx -e stderr -c /app/nginx.conf"]
SUPERVISORD = ["supervisord", "-c", "/app/supervisord.conf"]
# These need the larger root, which only the full tests download.
GO = ["go-server"]
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-cp", "/usr/local/lib", "Server"]
NPM = ["node", "/usr/bin/npm", "--no-update-notifier", "--prefix=/app", "start"]


def needs_all(command):
    return any(word in " ".join(command).split() for word in (GO[0], JAVA[0], NPM[1]))


@functools.cache
def _root(name):
    return run(REPO / "tools/fetch", name).stdout.strip()


def server(name, command, env=None, volumes=None, **options):
    """`volumes` maps folders in the container to those of the node. `options` are those of `pod`."""
    root = _root("all-servers" if needs_all(command) else "servers")
    folders = {f"/{each}": f"{root}/{each}" for each in ("usr", "lib", "lib64")}
    folders |= {"/app": REPO / "tests/servers", **(volumes or {})}
    variables = {"PATH": "/usr/local/bin:/usr/bin:/usr/sbin:/bin", "HOME": "/tmp", "PYTHONDONTWRITEBYTECODE": 1,
                 **(env or {})}
    spec = {**options.pop("spec", {}),
            "volumes": [{"name": f"v{i}", "hostPath": {"path": str(path)}} for i, path in enumerate(folders.values())]}
    return pod(name, command, spec=spec, **options,
               env=[{"name": key, "value": str(value)} for key, value in variables.items()],
               volumeMounts=[{"name": f"v{i}", "mountPath": path, "readOnly": path not in (volumes or {})}
                             for i, path in enumerate(folders)])


def connect(running):
    return socket.create_connection((running["status"]["podIP"], PORT), timeout=30)


def start_servers(*manifests):
    def serves(running):
        if running["spec"]["containers"][0]["command"] == NGINX:
            connect(running).close()
            return True
        return "ready" in timestamps(running)

    pods = start_pods(*manifests)
    for each in pods:
        wait_for(lambda: serves(each), timeout=120)
    return pods
