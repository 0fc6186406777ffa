# shellcheck shell=bash
# shellcheck disable=SC2154 # common.sh sets `repo`
# The names and addresses of a lab's nodes.

this_node() { echo "$(</proc/sys/kernel/hostname)"; }

# network_of NODE: prints the first half of its pods' addresses. The node itself has the first address of that range.
network_of() { if [[ $1 == node-a ]]; then echo 10.88; else echo 10.89; fi; }

# on_each_node COMMAND...: runs it on all of them at once, and fails if it fails on any.
on_each_node() {
  local node job jobs=() status=0
  for node in $(</run/lab/nodes); do
    "$repo/tests/lab/on" "$node" "$@" &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job" || status=$?; done
  return $status
}
