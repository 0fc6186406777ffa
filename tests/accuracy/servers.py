"""The real programs, each with the stop signal of its usual image. programs/README.md describes their applications."""

from .case import Container

TINI = "tini -- {}"
SHELL = "sh -c '{}; echo stopped'"
UNPRIVILEGED = {"securityContext": {"runAsUser": 65534}}


def node(mode: str) -> Container:
    """tests/servers/README.md lists the modes."""
    return Container(f"node /servers/server.js {mode}")


def go(mode: str) -> Container:
    return Container(f"go-server {mode}", ports=(8080, 8443))


def script(command: str) -> Container:
    """A program of programs/ that listens on no port."""
    return Container(f"python3 -m programs.{command}", ports=())


def answering(port: int, path: str = "/0", **fields: int) -> dict[str, object]:
    return {"httpGet": {"port": port, "path": path}, "periodSeconds": 1, "timeoutSeconds": 3, **fields}


APACHE = Container("apache2 -f /programs/apache.conf -DFOREGROUND", signal="SIGWINCH")
GUNICORN = Container("python3 -m gunicorn --bind=:8080 --threads=32 --chdir=/servers wsgi")
LIGHTTPD = Container("lighttpd -D -f /programs/lighttpd.conf")
NGINX = Container("sh -c 'truncate -s 80000 /tmp/download; exec nginx -e stderr -c /programs/nginx.conf'",
                  ports=(8080, 8081, 8082), signal="SIGQUIT")
PHP_FPM = Container("php-fpm8.2 -n -y /programs/php-fpm.conf", "php", ports=(9000,), signal="SIGQUIT",
                    env={"LISTEN": "9000", "CONTROL_TIMEOUT": "0"})
PHP_FPM_ON_SOCKET = PHP_FPM.but(ports=(), ready_file="/shared/php.sock", LISTEN="/shared/php.sock")
PUMA = Container("puma --threads=0:32 --bind=tcp://0.0.0.0:8080 --environment=production /programs/wait.ru")
STARMAN = Container("starman --listen=:8080 --workers=24 --preload-app --env=deployment /programs/wait.psgi")
SUPERVISORD = Container("supervisord -c /servers/supervisord.conf")
TOMCAT = Container("/programs/tomcat.sh", more={"startupProbe": answering(8080, failureThreshold=600)})
UVICORN = Container("uvicorn --host=0.0.0.0 --port=8080 --lifespan=off --no-access-log programs.asgi:application")

HAPROXY = Container("haproxy -W -db -f /programs/haproxy.cfg", "proxy", ports=(8000,), signal="SIGUSR1")
TRANSPARENT_HAPROXY = HAPROXY.but(command="/programs/transparent.sh", TRANSPARENT=1,
                                  more={"securityContext": {"capabilities": {"add": ["NET_ADMIN"]}}})
TRAEFIK = Container("/programs/traefik.sh", more={"startupProbe": answering(8080, failureThreshold=600)})
HEALTH_CHECKS = Container("haproxy -W -db -f /programs/health-checks.cfg", "haproxy", ports=(8000,))
NODE_EXPORTER = Container("prometheus-node-exporter --collector.disable-defaults", "metrics", ports=(9100,))
PROMETHEUS = Container("/programs/prometheus.sh", "prometheus", ports=(9090,))

COREDNS = Container("coredns -conf /programs/Corefile", ports=(5353,))
MEMCACHED = Container("memcached --user=nobody", ports=(11211,))
PGBOUNCER = Container("/programs/pgbouncer.sh", ports=(6432,), more=UNPRIVILEGED)
POSTGRES = Container("/programs/postgres.sh", "postgres", ports=(5432,), signal="SIGINT", more=UNPRIVILEGED)
RABBITMQ = Container("/usr/lib/rabbitmq/bin/rabbitmq-server", ports=(5672,), more=UNPRIVILEGED,
                     env={"RABBITMQ_MNESIA_BASE": "/tmp/data", "RABBITMQ_LOG_BASE": "/tmp/log",
                          "RABBITMQ_ENABLED_PLUGINS_FILE": "/tmp/plugins"})
REDIS = Container("redis-server --protected-mode no --save ''", "redis", ports=(6379,))

CELERY = Container("python3 -m celery --app=programs.tasks worker --concurrency=1 --without-mingle "
                   "--without-gossip", ports=(), more=UNPRIVILEGED)
