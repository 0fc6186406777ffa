#!/bin/sh
set -e
cat >/tmp/prometheus.yml <<EOF
scrape_configs:
  - {job_name: app, scrape_interval: 1s, metrics_path: /0, static_configs: [{targets: ["$APP:8080"]}]}
EOF
exec prometheus --config.file=/tmp/prometheus.yml --storage.tsdb.path=/tmp/data
