{{- if and .Values.admissionPolicy.enabled (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) -}}
# RBAC cannot limit an agent to its own node. This policy can, because a pod's service account token names the node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "ebb.metadata" "agent" | nindent 2 }}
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
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:ebb-agent'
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "ebb.metadata" "agent" | nindent 2 }}
spec:
  policyName: ebb-agent
  validationActions: [Deny]
{{- end }}
