#!/bin/sh
cat >/tmp/routes.yaml <<EOF
http:
  routers: {all: {rule: 'PathPrefix("/")', service: backend}}
  services: {backend: {loadBalancer: {servers: [url: "http://$BACKEND:8080"]}}}
EOF
exec traefik --providers.file.filename=/tmp/routes.yaml --global.checkNewVersion=false \
  --entryPoints.web.address=:8080 --entryPoints.web.transport.lifeCycle.graceTimeOut="$WAIT"
