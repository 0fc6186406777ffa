#!/bin/sh
# HAProxy calls the application with the client's address as its source, so the answers must be routed back to it.
set -e
ip rule add from 127.0.0.1 lookup 100
ip route add local 0.0.0.0/0 dev lo table 100
exec haproxy -W -db -f /programs/haproxy.cfg
