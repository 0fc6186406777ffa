# shellcheck shell=bash
# shellcheck disable=SC2154 # common.sh sets `repo`
# The part of tools/fetch that prepares the servers of `./run accuracy`.

accuracy_sources=$repo/tests/accuracy/programs
accuracy_go='go-nocgo==1.26.3'
accuracy_packages=(apache2-bin haproxy lighttpd memcached node-ws pgbouncer php8.2-fpm postgresql-15
  prometheus-node-exporter puma rabbitmq-server redis-server starman tomcat10-common uvicorn
  python3-{celery,grpcio,psycopg2,redis,websocket})

fill_accuracy_root() {
  fill_servers_with_java "${accuracy_packages[@]}"
  need_conda_env "$accuracy_go"
}

# check_accuracy_scripts ROOT: runs each interpreter's own check.
check_accuracy_scripts() {
  local script
  for script in "$accuracy_sources"/*.js; do chroot "$1" /usr/bin/node --check <"$script"; done
  chroot "$1" /usr/bin/php8.2 -n -l <"$accuracy_sources/wait.php"
  chroot "$1" /usr/bin/ruby --disable-gems -wc <"$accuracy_sources/wait.ru"
  chroot "$1" /usr/bin/perl -c <"$accuracy_sources/wait.psgi"
}

# fill_accuracy_compiled ROOT PROGRAM...: the checks of other languages run here, since only this root has them.
fill_accuracy_compiled() {
  local jdk=("$1"/usr/lib/jvm/java-17-*) go=$1/env/go/bin
  export GOROOT=$1/env/go GOCACHE=$1/go-cache GOTOOLCHAIN=local CGO_ENABLED=0
  check_accuracy_scripts "$1"
  "$go/gofmt" -d "$accuracy_sources/server.go"
  "$go/go" vet "$accuracy_sources/server.go"
  "$go/go" build -o go-server "$accuracy_sources/server.go"
  "${jdk[0]}/bin/javac" -Xlint:all,-path -Werror -cp "$1/usr/share/java/tomcat10-servlet-api.jar" \
    -d classes "$accuracy_sources/Wait.java"
  ln -s "/usr/lib/jvm/${jdk[0]##*/}" jdk
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 3650 -subj /CN=app \
    -addext subjectAltName=DNS:app -keyout tls.key -out tls.crt 2>/dev/null
  ln "${@:2}" .
}

accuracy_root() {
  local digest
  digest=$(sha256sum <<<"$accuracy_go ${accuracy_packages[*]}")
  cached "accuracy-root-${digest::12}" fill_accuracy_root
}

accuracy_compiled() {
  local root coredns prometheus traefik
  root=$(accuracy_root) coredns=$("$0" coredns) prometheus=$("$0" prometheus) traefik=$("$0" traefik)
  cached "accuracy-compiled-$(digest_of tests/accuracy/root.sh "$accuracy_sources"/*.{go,java,js,php,psgi,ru})" \
    fill_accuracy_compiled "$root" "$coredns/coredns" "$prometheus/prometheus" "$traefik/traefik"
}
