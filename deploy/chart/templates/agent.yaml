{{- $agent := .Values.agent -}}
{{- $port := splitList ":" $agent.listen | last -}}
{{- $host := trimSuffix (print ":" $port) $agent.listen | trimAll "[]" -}}
{{- /* After `helm upgrade --reuse-values`, values that an older chart lacked are missing. */ -}}
{{- $priorityClass := dig "priorityClassName" "system-node-critical" $agent -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "ebb.metadata" "agent" | nindent 2 }}
  namespace: {{ .Release.Namespace }}
spec:
  selector:
    matchLabels:
      {{- include "ebb.labels" "agent" | nindent 6 }}
  # maxSurge is 0 because two agents on one node would share the BPF pins, the state file and the port.
  updateStrategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}
  template:
    metadata:
      labels:
        {{- include "ebb.labels" "agent" | nindent 8 }}
      annotations:
        # Otherwise the autoscaler evicts the agent at the start of the teardown that it should record.
        cluster-autoscaler.kubernetes.io/enable-ds-eviction: "false"
    spec:
      serviceAccountName: ebb-agent
      priorityClassName: {{ quote $priorityClass }}
      tolerations:
        {{- toYaml (dig "tolerations" (list (dict "operator" "Exists")) $agent) | nindent 8 }}
      affinity:
        {{- if $agent.affinity }}
        {{- toYaml $agent.affinity | nindent 8 }}
        {{- else }}
        # These nodes have no kernel of their own, so a pod would stay Pending there.
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
                  - {key: type, operator: NotIn, values: [virtual-kubelet]}
        {{- end }}
      nodeSelector:
        {{- toYaml (merge (dict "kubernetes.io/os" "linux") $agent.nodeSelector) | nindent 8 }}
      # A BPF task iterator sees only the PID namespace of the process that opens it.
      hostPID: true
      # The agent traces the removal of pod networks, so it must not depend on one.
      hostNetwork: true
      enableServiceLinks: false
      containers:
        - name: agent
          {{- include "ebb.image" . | nindent 10 }}
          command: [ebb-agent]
          args:
            - --node-name=$(NODE_NAME)
            - --cgroup-root=/host/cgroup
            - --state-dir=/var/lib/ebbtrace
            - --record={{ $agent.record }}
            - --listen={{ $agent.listen }}
            {{- if not (and (has "quota" .Values.controller.enable) (eq .Values.controller.quotaRelease "exited")) }}
            # No quota waits for a pod's exit, so the agent does not need an extra write to report it.
            - --overdue-exit=0s
            {{- end }}
            {{- if not (dig "traceConnections" true $agent) }}
            - --no-connections
            {{- end }}
            {{- if not (dig "traceRestarts" true $agent) }}
            - --no-restarts
            {{- end }}
            {{- with $agent.enable }}
            - --enable={{ join "," . }}
            {{- end }}
            {{- range $agent.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            {{- with $agent.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ $port }}}
          {{- include "ebb.probes" (ternary "" $host (has $host (list "0.0.0.0" "::"))) | nindent 10 }}
          resources:
            {{- toYaml $agent.resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            {{- if $agent.privileged }}
            privileged: true
            {{- else }}
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: {{ toJson $agent.capabilities }}}
            seccompProfile: {type: RuntimeDefault}
            # The default SELinux and AppArmor profiles forbid pinning below /sys/fs/bpf.
            seLinuxOptions: {type: spc_t}
            {{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
            appArmorProfile: {type: Unconfined}
            {{- end }}
            {{- end }}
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
{{- if hasPrefix "system-" $priorityClass }}
---
# GKE admits a pod of a system class only into a namespace that has a quota for that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "ebb.metadata" "agent" | nindent 2 }}
  namespace: {{ .Release.Namespace }}
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ quote $priorityClass }}]}
{{- end }}
