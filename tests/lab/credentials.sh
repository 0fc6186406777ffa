# shellcheck shell=bash
# A lab's certificates (pki/) and kubeconfig files, written to the current folder.

# certify NAME SUBJECT [OPENSSL_OPTION...]
certify() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 365 \
    -keyout "pki/$1.key" -out "pki/$1.crt" -subj "$2" "${@:3}" 2>/dev/null
}

certify_leaf() { certify "$@" -CA pki/ca.crt -CAkey pki/ca.key -addext basicConstraints=CA:FALSE; }

# issue_kubeconfig NAME SUBJECT
issue_kubeconfig() {
  certify_leaf "$1" "$2"
  (umask 077 && cat >"$1.kubeconfig") <<END
apiVersion: v1
kind: Config
current-context: lab
contexts:
- name: lab
  context: {cluster: lab, user: $1}
clusters:
- name: lab
  cluster: {server: "https://10.88.0.1:443", certificate-authority: $PWD/pki/ca.crt}
users:
- name: $1
  user: {client-certificate: $PWD/pki/$1.crt, client-key: $PWD/pki/$1.key}
END
}

issue_credentials() {
  local node
  mkdir pki
  certify ca /CN=lab -addext keyUsage=critical,keyCertSign
  certify service-accounts /CN=service-accounts
  certify_leaf server /CN=node-a -addext subjectAltName=IP:10.88.0.1,IP:10.96.0.1,DNS:kubernetes.default.svc
  issue_kubeconfig admin /O=system:masters/CN=admin
  for node in $(<nodes); do issue_kubeconfig "$node" "/O=system:nodes/CN=system:node:$node"; done
}
