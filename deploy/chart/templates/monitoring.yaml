{{- /* After `helm upgrade --reuse-values`, values that an older chart lacked are missing. */ -}}
{{- $monitoring := .Values.monitoring | default dict -}}
{{- $labels := merge (include "ebb.labels" "monitoring" | fromYaml) ($monitoring.labels | default dict) -}}
{{- if $monitoring.podMonitor }}
{{- if regexMatch "^(127\\.|localhost:|\\[::1\\])" .Values.agent.listen }}
{{- fail "Prometheus cannot reach an agent on loopback. With monitoring.podMonitor, also set agent.listen=:9464." }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: ebbtrace
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ebbtrace}
  podMetricsEndpoints:
    - port: metrics
      # The label `namespace` of a workload's series is the workload's own.
      honorLabels: true
      # The alerts and the dashboard name a node by the label `instance`. Two controllers can share a node.
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_container_name, __meta_kubernetes_pod_node_name]
          regex: agent;(.+)
          targetLabel: instance
{{- end }}
{{- if $monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: ebbtrace
  namespace: {{ .Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ebbtrace-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {{ merge (deepCopy $labels) (dict "grafana_dashboard" "1") | toJson }}
data:
  ebbtrace.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
