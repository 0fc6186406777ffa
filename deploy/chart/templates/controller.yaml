{{- $controller := .Values.controller -}}
{{- $cleanup := ternary $controller.cleanup (dict) (has "cleanup" $controller.enable) -}}
{{- if $controller.enabled -}}
# The controller has no PodDisruptionBudget and no local storage, so it never blocks a drain.
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ebb.metadata" "controller" | nindent 2 }}
  namespace: {{ .Release.Namespace }}
spec:
  replicas: {{ $controller.replicas }}
  selector:
    matchLabels:
      {{- include "ebb.labels" "controller" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "ebb.labels" "controller" | nindent 8 }}
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
        {{- with $cleanup.rules }}
        ebbtrace.io/rules-checksum: {{ sha256sum . }}
        {{- end }}
    spec:
      serviceAccountName: ebb-controller
      enableServiceLinks: false
      nodeSelector:
        {{- toYaml (merge (dict "kubernetes.io/os" "linux") $controller.nodeSelector) | nindent 8 }}
      {{- with $controller.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "ebb.labels" "controller" | nindent 20 }}
      securityContext:
        runAsNonRoot: true
        {{- /* OpenShift assigns both ids from the namespace's range, and refuses any others. */}}
        {{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
        runAsUser: 65532
        runAsGroup: 65532
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          {{- include "ebb.image" . | nindent 10 }}
          command: [ebb-controller]
          args:
            - --namespace={{ .Release.Namespace }}
            - --listen=:9465
            {{- with $controller.enable }}
            - --enable={{ join "," . }}
            {{- end }}
            {{- if has "quota" $controller.enable }}
            - --quota-release={{ $controller.quotaRelease }}
            {{- end }}
            {{- if $cleanup.rules }}
            - --cleanup-rules=/etc/ebbtrace/rules.yaml
            {{- end }}
            {{- with $cleanup.quarantine }}
            - --cleanup-quarantine={{ . }}
            {{- end }}
            {{- if $cleanup.dryRun }}
            - --cleanup-dry-run
            {{- end }}
            {{- range $controller.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- if or $controller.otlpEndpoint $controller.env }}
          env:
            {{- with $controller.otlpEndpoint }}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
            {{- end }}
            {{- with $controller.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: 9465}
          {{- include "ebb.probes" "" | nindent 10 }}
          resources:
            {{- toYaml $controller.resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
{{- with $cleanup.rules }}
          volumeMounts:
            - {name: rules, mountPath: /etc/ebbtrace, readOnly: true}
      volumes:
        - {name: rules, configMap: {name: ebb-controller}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ebb.metadata" "controller" | nindent 2 }}
  namespace: {{ $.Release.Namespace }}
data:
  rules.yaml: {{ toJson . }}
{{- end }}
{{- end }}
