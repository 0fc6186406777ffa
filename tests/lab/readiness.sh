# shellcheck shell=bash
# Questions to a lab's API server, asked from /run/lab.

# Polling with kubectl would take the processor from what is being waited for.
api_has() {
  curl --fail --cacert pki/ca.crt --cert pki/admin.crt --key pki/admin.key "https://10.88.0.1$1"
}

# node_takes_pods NODE. What the Node says of an earlier boot does not count.
node_takes_pods() {
  local node
  node=$(api_has "/api/v1/nodes/$1") || return
  [[ $node == *KubeletReady* && $node != *'"taints"'* && $node == *"$(</proc/sys/kernel/random/boot_id)"* ]]
}
