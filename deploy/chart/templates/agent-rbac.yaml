{{ include "ebb.account" (list $ "agent") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "ebb.metadata" "agent" | nindent 2 }}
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
  {{- if has "report" .Values.agent.enable }}
  - apiGroups: [slo.koordinator.sh]
    resources: [nodemetrics, nodeslos]
    verbs: [get, list, watch]
  - apiGroups: [slo.koordinator.sh]
    resources: [nodemetrics/status]
    verbs: [patch]
  {{- end }}
---
{{ include "ebb.binding" (list $ "agent" "") }}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "ebb.metadata" "agent" | nindent 2 }}
  namespace: {{ .Release.Namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:openshift:scc:privileged"}
subjects:
  - {kind: ServiceAccount, name: ebb-agent, namespace: {{ .Release.Namespace }}}
{{- end }}
