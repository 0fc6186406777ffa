apiVersion: v1
kind: Namespace
metadata: {name: ingress}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: traefik, namespace: ingress}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: traefik}
rules:
  - {apiGroups: [""], resources: [nodes, secrets, services], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses, ingresses], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: traefik}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: traefik}
subjects: [{kind: ServiceAccount, name: traefik, namespace: ingress}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: traefik
  annotations: {ingressclass.kubernetes.io/is-default-class: "true"}
spec: {controller: traefik.io/ingress-controller}
---
apiVersion: v1
kind: Service
metadata: {name: traefik, namespace: ingress}
spec:
  clusterIP: 10.96.0.80
  selector: {app: traefik}
  ports: [{name: web, port: 80}]
---
# One pod, under an owner that a drain spares.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: traefik, namespace: ingress}
spec:
  selector: {matchLabels: {app: traefik}}
  template:
    metadata: {labels: {app: traefik}}
    spec:
      serviceAccountName: traefik
      nodeSelector: {kubernetes.io/hostname: node-a}
      containers:
        - name: traefik
          image: lab.local/busybox:1
          resources: {requests: {cpu: 100m}}
          command:
            - /opt/traefik
            - --entrypoints.web.address=:80
            - --providers.kubernetesingress=true
            - --global.checknewversion=false
            - --global.sendanonymoususage=false
          # It starts together with kube-proxy, so it does not use the API server's Service.
          env: [{name: KUBERNETES_SERVICE_HOST, value: 10.88.0.1}]
          startupProbe: {tcpSocket: {port: 80}, periodSeconds: 1, failureThreshold: 600}
          volumeMounts:
            - {name: program, mountPath: /opt/traefik, readOnly: true}
            - {name: debian, mountPath: /lib, subPath: lib, readOnly: true}
            - {name: debian, mountPath: /lib64, subPath: lib64, readOnly: true}
      volumes:
        - {name: program, hostPath: {path: /run/lab/bin/traefik}}
        - {name: debian, hostPath: {path: /run/lab/netfilter}}
