{{/* Names do not depend on the release, because a cluster has one set of records and so one installation. */}}

{{/* Takes the component: agent, controller, viewer or history-viewer. */}}
{{- define "ebb.labels" -}}
app.kubernetes.io/name: ebbtrace
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes the component, and names an object after it. */}}
{{- define "ebb.metadata" -}}
name: ebb-{{ . }}
labels:
  {{- include "ebb.labels" . | nindent 2 }}
{{- end }}

{{- define "ebb.image" -}}
image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* Takes the host to probe, or "" for the pod's own address. */}}
{{- define "ebb.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: metrics{{ with . }}, host: {{ quote . }}{{ end }}}
  periodSeconds: 1
  failureThreshold: 300
livenessProbe:
  httpGet: {path: /healthz, port: metrics{{ with . }}, host: {{ quote . }}{{ end }}}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: metrics{{ with . }}, host: {{ quote . }}{{ end }}}
  timeoutSeconds: 5
  periodSeconds: 5
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "ebb.account" -}}
{{- $release := (first .).Release -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ebb.metadata" (last .) | nindent 2 }}
  namespace: {{ $release.Namespace }}
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Takes (list $ component namespace), and binds the component's role there; "" means the whole cluster. */}}
{{- define "ebb.binding" -}}
{{- $component := index . 1 -}}
{{- $role := ternary "ClusterRole" "Role" (empty (last .)) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  {{- include "ebb.metadata" $component | nindent 2 }}
  {{- with last . }}
  namespace: {{ . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: ebb-{{ $component }}}
subjects:
  - {kind: ServiceAccount, name: ebb-{{ $component }}, namespace: {{ (first .).Release.Namespace }}}
{{- end }}
