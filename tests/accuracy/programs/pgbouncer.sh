#!/bin/sh
set -e
cat >/tmp/pgbouncer.ini <<EOF
[databases]
postgres = host=$POSTGRES user=postgres
[pgbouncer]
listen_addr = *
listen_port = 6432
auth_type = any
pool_mode = transaction
server_login_retry = 1
EOF
exec pgbouncer /tmp/pgbouncer.ini
