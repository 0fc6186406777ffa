# Records name the pods and processes of every namespace, so this role has no binding and is not part of `view`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "ebb.metadata" "viewer" | nindent 2 }}
rules:
  - apiGroups: [ebbtrace.io]
    resources: [podteardowns, nodeteardowns, containerrestarts, nodetracers, workloadhistories]
    verbs: [get, list, watch]
  {{- if not (.Values.viewer).recordsOnly }}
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
  {{- end }}
---
# A history holds only its own namespace's stops, so the roles view, edit and admin can read it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "ebb.metadata" "history-viewer" | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [ebbtrace.io]
    resources: [workloadhistories]
    verbs: [get, list, watch]
