{{ include "ebb.account" (list $ "controller") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "ebb.metadata" "controller" | nindent 2 }}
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
  {{- /* A feature's cluster-wide rules are in the file permissions/FEATURE.yaml. */}}
  {{- range .Values.controller.enable }}
  {{- with $.Files.Get (printf "permissions/%s.yaml" .) }}
  {{- trim . | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- if has "cleanup" .Values.controller.enable }}
  {{- range .Values.controller.cleanup.resources }}
  - apiGroups: [{{ splitList "." . | rest | join "." | quote }}]
    resources: [{{ splitList "." . | first | quote }}]
    verbs: [list, watch, delete]
  {{- end }}
  {{- end }}
---
{{ include "ebb.binding" (list $ "controller" "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "ebb.metadata" "controller" | nindent 2 }}
  namespace: {{ .Release.Namespace }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [ebb-controller]
    verbs: [get, update]
---
{{ include "ebb.binding" (list $ "controller" .Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "ebb.metadata" "controller" | nindent 2 }}
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch{{ if has "cleanup" .Values.controller.enable }}, delete{{ end }}]
---
{{ include "ebb.binding" (list $ "controller" "kube-node-lease") }}
{{- if or (has "slo" .Values.controller.enable) (has "resources" .Values.controller.enable) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "ebb.metadata" "controller" | nindent 2 }}
  namespace: koordinator-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
---
{{ include "ebb.binding" (list $ "controller" "koordinator-system") }}
{{- end }}
