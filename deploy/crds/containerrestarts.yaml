apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: containerrestarts.ebbtrace.io
spec:
  group: ebbtrace.io
  scope: Cluster
  names:
    kind: ContainerRestart
    plural: containerrestarts
    singular: containerrestart
    shortNames: [crs]
    categories: [ebbtrace]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Namespace, type: string, jsonPath: .spec.pod.namespace}
        - {name: Pod, type: string, jsonPath: .spec.pod.name}
        - {name: Container, type: string, jsonPath: .spec.container}
        - {name: Count, type: integer, jsonPath: .status.count}
        - {name: Trigger, type: string, jsonPath: .status.trigger}
        - {name: Last, type: date, jsonPath: .status.startedAt}
        - {name: Node, type: string, jsonPath: .spec.node.name, priority: 1}
        - {name: Detail, type: string, jsonPath: ".status.causes[0].detail", priority: 1}
      schema:
        openAPIV3Schema:
          description: >-
            A ContainerRestart records the latest restart in which the kubelet or the kernel ended one container of a
            pod. Its name is the pod's UID, a dash and the container's name.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                pod:
                  type: object
                  properties:
                    namespace: {type: string}
                    name: {type: string}
                    uid: {type: string}
                node:
                  type: object
                  properties:
                    name: {type: string}
                    uid: {type: string}
                workload:
                  type: object
                  properties:
                    kind: {type: string}
                    name: {type: string}
                revision:
                  description: This is the pod's label pod-template-hash or controller-revision-hash.
                  type: string
                container: {type: string}
                graceSeconds:
                  description: This is the failed probe's own grace period, or else the pod's.
                  type: integer
                  format: int64
            status:
              type: object
              properties:
                state: {type: string, description: "The state is InProgress while the stop hangs, and then Complete."}
                trigger:
                  description: The trigger is LivenessProbe, StartupProbe, PostStartHook, OomKill or Other.
                  type: string
                count:
                  description: This counts the container's recorded restarts. An exit by itself is none.
                  type: integer
                  format: int64
                firstAt: {type: string, format: date-time, description: The first of those restarts began then.}
                podEnded: {type: boolean, description: This is true if the container was not started again.}
                startedAt: {type: string, format: date-time, description: The latest restart began then.}
                durationMs: {type: integer, format: int64, minimum: 0, description: The container took this long to end.}
                evidence: {type: string, description: "The evidence is Kernel, or Partial if events were lost or missed."}
                truncated: {type: boolean, description: This is true if a list or a text was cut to its size limit.}
                causes:
                  description: This is as in a PodTeardown, but a cause that explains the trigger comes first.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                harms: &list
                  description: This is as in a PodTeardown.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                phases: *list
                notWatched: *list
                containers: *list
