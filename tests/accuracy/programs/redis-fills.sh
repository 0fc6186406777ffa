#!/bin/sh
# Redis is given 90 MB of keys once the file $LEDGER.sick exists.
(until [ -e "$LEDGER.sick" ]; do sleep 1; done && redis-cli debug populate 900 key 100000) &
exec redis-server --save '' --enable-debug-command local
