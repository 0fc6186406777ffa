# The add-ons mount their programs from the cache, which is much faster than importing an image into each lab.
apiVersion: v1
kind: ServiceAccount
metadata: {name: kube-proxy, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-proxy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"}
subjects: [{kind: ServiceAccount, name: kube-proxy, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-proxy, namespace: kube-system}
spec:
  selector: {matchLabels: {k8s-app: kube-proxy}}
  template:
    metadata: {labels: {k8s-app: kube-proxy}}
    spec:
      serviceAccountName: kube-proxy
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers:
        - name: kube-proxy
          image: lab.local/busybox:1
          # As in a real cluster, busy pods must not starve it.
          resources: {requests: {cpu: 100m}}
          command:
            - /opt/kube-proxy
            - --proxy-mode=@KUBE_PROXY@
            - --cluster-cidr=10.88.0.0/15
            # Without these it would try to change settings of the whole machine.
            - --conntrack-max-per-core=0
            - --conntrack-tcp-timeout-established=0
            - --conntrack-tcp-timeout-close-wait=0
            - --iptables-localhost-nodeports=false
            - --oom-score-adj=0
          env:
            - {name: PATH, value: "/usr/sbin:/bin"}
            - {name: KUBERNETES_SERVICE_HOST, value: 10.88.0.1}
          # It is not privileged, so its /proc/sys is read-only.
          securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}
          volumeMounts:
            - {name: program, mountPath: /opt/kube-proxy, readOnly: true}
            - {name: debian, mountPath: /usr, subPath: usr, readOnly: true}
            - {name: debian, mountPath: /lib, subPath: lib, readOnly: true}
            - {name: debian, mountPath: /lib64, subPath: lib64, readOnly: true}
            - {name: debian, mountPath: /etc/protocols, subPath: etc/protocols, readOnly: true}
      volumes:
        - {name: program, hostPath: {path: /run/lab/bin/kube-proxy}}
        - {name: debian, hostPath: {path: /run/lab/netfilter}}
