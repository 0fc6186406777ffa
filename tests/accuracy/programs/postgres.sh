#!/bin/sh
set -e
export PATH="/usr/lib/postgresql/15/bin:$PATH" PGDATA=/tmp/data
initdb --no-sync --no-locale --auth=trust --username=postgres
echo "host all all all trust" >>$PGDATA/pg_hba.conf
exec postgres -h '*' -k /tmp -c shared_buffers=16MB -c fsync=off
