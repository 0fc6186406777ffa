# shellcheck shell=bash
# shellcheck disable=SC2154 # common.sh sets `repo`
# The part of the demo that finds, fixes and proves a rollout that breaks requests.

endpoints_lag_ms=2000

# Sends the Service's clients to the newest pod.
update_endpoints() {
  local address
  address=$(kubectl get pods --selector app=web --sort-by .metadata.creationTimestamp \
    --output 'jsonpath={.items[-1:].status.podIP}')
  kubectl apply --filename - >/dev/null <<END
{"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
 "metadata": {"name": "web", "labels": {"kubernetes.io/service-name": "web"}},
 "ports": [{"port": 8080}], "endpoints": [{"addresses": ["$address"]}]}
END
}

# request [CURL_OPTION...]
request() {
  curl --silent --noproxy '*' --output /dev/null --max-time $((5 * EBB_PATIENCE)) "$@" "http://$service:8080"
}

# send_requests END FIRST_PORT: writes one line for each request, until the file END exists.
# No source port is used twice. Conntrack keeps an unanswered connection for two minutes, and would send a
# request from the same port to the pod of an earlier rollout.
send_requests() {
  local port
  for ((port = $2; ; port++)); do
    [[ ! -e $1 ]] || break
    { request --local-port $port && echo ok || echo failed; } &
    pause 100
  done
  wait
}

finish_rollout() {
  kubectl rollout status deployment/web >/dev/null
  pause $endpoints_lag_ms
  update_endpoints
}

verify_since() { ebb verify deploy/web --since "$((SECONDS - $1 + 1))s" --wait $((2 * EBB_PATIENCE))m; }

# roll_under_load FIRST_PORT
roll_under_load() {
  local folder client began=$SECONDS status=0
  await "the Service" request
  folder=$(mktemp --directory)
  send_requests "$folder/end" "$1" >"$folder/requests" &
  client=$!
  show kubectl rollout restart deployment/web
  finish_rollout
  announce ebb verify deploy/web
  verify_since $began || status=$?
  touch "$folder/end"
  wait $client
  echo "The client saw $(grep -c failed "$folder/requests") of $(wc --lines <"$folder/requests") requests fail."
  return $status
}

apply_fix() {
  local began=$SECONDS patch
  patch=$(mktemp)
  show ebb fix deploy/web
  announce "ebb fix deploy/web -o yaml >patch.yaml && kubectl patch deploy/web --patch-file patch.yaml"
  ebb fix deploy/web -o yaml >"$patch"
  kubectl patch deploy/web --patch-file "$patch"
  finish_rollout
  # That rollout still stopped an old pod, so its result says nothing of the fix.
  verify_since $began >/dev/null || true
}

find_fix_and_prove() {
  local service first_port
  kubectl create --filename "$repo/tools/demo/web.yaml"
  service=$(kubectl get service web --output 'jsonpath={.spec.clusterIP}')
  finish_rollout
  # The lag of the next rollout can be longer than the one that was measured.
  for first_port in 12000 16000 20000 24000; do
    ! roll_under_load $first_port || break
    apply_fix
  done
  kubectl delete --filename "$repo/tools/demo/web.yaml" --cascade=foreground >/dev/null
}
