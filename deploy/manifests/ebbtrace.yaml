# Generated from deploy/chart by tools/manifests. Apply deploy/crds/ with it.
apiVersion: v1
kind: Namespace
metadata:
  name: ebb-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
# Source: ebbtrace/templates/agent.yaml
# GKE admits a pod of a system class only into a namespace that has a quota for that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: ebb-agent
  labels:
    app.kubernetes.io/name: ebbtrace
    app.kubernetes.io/component: agent
  namespace: ebb-system
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: ["system-node-critical"]}
---
# Source: ebbtrace/templates/agent-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ebb-agent
  labels:
    app.kubernetes.io/name: ebbtrace
    app.kubernetes.io/component: agent
  namespace: ebb-system
---
# Source: ebbtrace/templates/controller-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ebb-controller
  labels:
    app.kubernetes.io/name: ebbtrace
    app.kubernetes.io/component: controller
  namespace: ebb-system
---
# Source: ebbtrace/templates/agent-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebb-agent
  labels:
    app.kubernetes.io/name: ebbtrace
    app.kubernetes.io/component: agent
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list, watch]
  - apiGroups: [ebbtrace.io]
    resources: [podteardowns]
    verbs: [get, list, create, update]
  - apiGroups: [ebbtrace.io]
    resources: [nodetracers, containerrestarts]
    verbs: [get, create, update]
---
# Source: ebbtrace/templates/controller-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebb-controller
  labels:
    app.kubernetes.io/name: ebbtrace
    app.kubernetes.io/component: controller
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # Services show whether an outage has clients, and Events what a replacement pod waits for.
  - apiGroups: [""]
    resources: [services, events]
    verbs: [list]
  # A workload has the UID for its Events, and says whether it still wants replicas.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [list, watch]
  - apiGroups: [ebbtrace.io]
    resources: [podteardowns, nodeteardowns, containerrestarts, nodetracers, workloadhistories]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
# Source: ebbtrace/templates/viewer-rbac.yaml
# Records name the pods and processes of every namespace, so this role has no binding and is not part of `view`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebb-viewer
  labels:
    app.kubernetes.io/name: ebbtrace
    app.kubernetes.io/component: viewer
rules:
  - apiGroups: [ebbtrace.io]
    resources: [podteardowns, nodeteardowns, containerrestarts, nodetracers, workloadhistories]
    verbs: [get, list, watch]
  # These rules are for ebb why, verify, check, stuck and doctor.
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [services, events], verbs: [list]}
  - {apiGroups: [apps], resources: [replicasets, controllerrevisions], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
  - {apiGroups: [""], resources: [namespaces, persistentvolumes], verbs: [get]}
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [ebb-agent], verbs: [get]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [list]}
  # These rules are for ebb explain.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [slo-controller-config], verbs: [get]}
  - {apiGroups: [scheduling.sigs.k8s.io], resources: [elasticquotas], verbs: [list]}
  - {apiGroups: [slo.koordinator.sh], resources: [nodemetrics, nodeslos], verbs: [get, list]}
  # These rules are for ebb stale, and for ebb clean without --apply.
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [list]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes, volumeattachments], verbs: [list]}
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [list]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [list]}
  - {apiGroups: [cilium.io], resources: [ciliumnodes], verbs: [list]}
  - {apiGroups: [crd.projectcalico.org], resources: [blockaffinities], verbs: [list]}
---
# Source: ebbtrace/templates/viewer-rbac.yaml
# A history holds only its own namespace's stops, so the roles view, edit and admin can read it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ebb-history-viewer
  labels:
    app.kubernetes.io/name: ebbtrace
    app.kubernetes.io/component: history-viewer
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [ebbtrace.io]
    resources: [workloadhistories]
    verbs: [get, list, watch]
---
# Source: ebbtrace/templates/agent-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ebb-agent
  labels:
    app.kubernetes.io/name: ebbtrace
    app.kubernetes.io/component: agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ebb-agent}
subjects:
  - {kind: ServiceAccount, name: ebb-agent, namespace: ebb-system}
---
# Source: ebbtrace/templates/controller-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ebb-controller
  labels:
    app.kubernetes.io/name: ebbtrace
    app.kubernetes.io/component: controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ebb-controller}
subjects:
  - {kind: ServiceAccount, name: ebb-controller, namespace: ebb-system}
---
# Source: ebbtrace/templates/controller-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ebb-controller
  labels:
    app.kubernetes.io/name: ebbtrace
    app.kubernetes.io/component: controller
  namespace: ebb-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [ebb-controller]
    verbs: [get, update]
---
# Source: ebbtrace/templates/controller-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ebb-controller
  labels:
    app.kubernetes.io/name: ebbtrace
    app.kubernetes.io/component: controller
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch]
---
# Source: ebbtrace/templates/controller-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ebb-controller
  labels:
    app.kubernetes.io/name: ebbtrace
    app.kubernetes.io/component: controller
  namespace: ebb-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ebb-controller}
subjects:
  - {kind: ServiceAccount, name: ebb-controller, namespace: ebb-system}
---
# Source: ebbtrace/templates/controller-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ebb-controller
  labels:
    app.kubernetes.io/name: ebbtrace
    app.kubernetes.io/component: controller
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ebb-controller}
subjects:
  - {kind: ServiceAccount, name: ebb-controller, namespace: ebb-system}
---
# Source: ebbtrace/templates/agent.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ebb-agent
  labels:
    app.kubernetes.io/name: ebbtrace
    app.kubernetes.io/component: agent
  namespace: ebb-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: ebbtrace
      app.kubernetes.io/component: agent
  # maxSurge is 0 because two agents on one node would share the BPF pins, the state file and the port.
  updateStrategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ebbtrace
        app.kubernetes.io/component: agent
      annotations:
        # Otherwise the autoscaler evicts the agent at the start of the teardown that it should record.
        cluster-autoscaler.kubernetes.io/enable-ds-eviction: "false"
    spec:
      serviceAccountName: ebb-agent
      priorityClassName: "system-node-critical"
      tolerations:
        - operator: Exists
      affinity:
        # These nodes have no kernel of their own, so a pod would stay Pending there.
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
                  - {key: type, operator: NotIn, values: [virtual-kubelet]}
      nodeSelector:
        kubernetes.io/os: linux
      # A BPF task iterator sees only the PID namespace of the process that opens it.
      hostPID: true
      # The agent traces the removal of pod networks, so it must not depend on one.
      hostNetwork: true
      enableServiceLinks: false
      containers:
        - name: agent
          image: localhost/ebbtrace:0.2.0
          imagePullPolicy: IfNotPresent
          command: [ebb-agent]
          args:
            - --node-name=$(NODE_NAME)
            - --cgroup-root=/host/cgroup
            - --state-dir=/var/lib/ebbtrace
            - --record=all
            - --listen=127.0.0.1:9464
            # No quota waits for a pod's exit, so the agent does not need an extra write to report it.
            - --overdue-exit=0s
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics, host: "127.0.0.1"}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: metrics, host: "127.0.0.1"}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics, host: "127.0.0.1"}
            timeoutSeconds: 5
            periodSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 5m
              memory: 32Mi
          securityContext:
            readOnlyRootFilesystem: true
            privileged: true
          # Never mount the node's root or the kubelet's folder. A copy of a pod's mount would keep that mount busy.
          volumeMounts:
            - {name: cgroups, mountPath: /host/cgroup, readOnly: true}
            - {name: pins, mountPath: /sys/fs/bpf}
            - {name: state, mountPath: /var/lib/ebbtrace}
          terminationMessagePolicy: FallbackToLogsOnError
      volumes:
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: pins, hostPath: {path: /sys/fs/bpf, type: Directory}}
        - {name: state, hostPath: {path: /var/lib/ebbtrace, type: DirectoryOrCreate}}
---
# Source: ebbtrace/templates/controller.yaml
# The controller has no PodDisruptionBudget and no local storage, so it never blocks a drain.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ebb-controller
  labels:
    app.kubernetes.io/name: ebbtrace
    app.kubernetes.io/component: controller
  namespace: ebb-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: ebbtrace
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ebbtrace
        app.kubernetes.io/component: controller
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
    spec:
      serviceAccountName: ebb-controller
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: ebbtrace
                    app.kubernetes.io/component: controller
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: localhost/ebbtrace:0.2.0
          imagePullPolicy: IfNotPresent
          command: [ebb-controller]
          args:
            - --namespace=ebb-system
            - --listen=:9465
          ports:
            - {name: metrics, containerPort: 9465}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
            periodSeconds: 5
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 10m
              memory: 128Mi
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
---
# Source: ebbtrace/templates/agent-policy.yaml
# RBAC cannot limit an agent to its own node. This policy can, because a pod's service account token names the node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ebb-agent
  labels:
    app.kubernetes.io/name: ebbtrace
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [ebbtrace.io]
        apiVersions: ["*"]
        resources: [podteardowns, containerrestarts, nodetracers]
        operations: [CREATE, UPDATE]
      - apiGroups: [slo.koordinator.sh]
        apiVersions: ["*"]
        resources: [nodemetrics/status]
        operations: [UPDATE]
  matchConditions:
    - name: written-by-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:ebb-system:ebb-agent'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    - name: concerned
      expression: >-
        [dyn(object), dyn(oldObject)].filter(each, each != null)
        .map(each, request.kind.kind in ['PodTeardown', 'ContainerRestart'] ? each.spec.node.name : each.metadata.name)
  validations:
    - expression: variables.node != ''
      message: this token names no node; an agent needs the one mounted into its pod
      reason: Forbidden
    - expression: variables.concerned.all(node, node == variables.node)
      messageExpression: "'the agent of ' + variables.node + ' may write only what concerns its own node'"
      reason: Forbidden
    - expression: request.kind.kind != 'PodTeardown' || dyn(object).spec.pod.uid == object.metadata.name
      message: a PodTeardown must have the UID of its pod as its name
      reason: Forbidden
    - expression: "!dyn(object).metadata.?labels[?'ebbtrace.io/exported-through'].hasValue()"
      message: only the controller may say which records have been exported
      reason: Forbidden
    - expression: >-
        request.kind.kind != 'ContainerRestart' ||
        dyn(object).spec.pod.uid + '-' + dyn(object).spec.container == object.metadata.name
      message: a ContainerRestart must have the UID of its pod, a dash and its container as its name
      reason: Forbidden
---
# Source: ebbtrace/templates/agent-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ebb-agent
  labels:
    app.kubernetes.io/name: ebbtrace
    app.kubernetes.io/component: agent
spec:
  policyName: ebb-agent
  validationActions: [Deny]
