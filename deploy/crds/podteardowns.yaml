apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podteardowns.ebbtrace.io
spec:
  group: ebbtrace.io
  scope: Cluster
  names:
    kind: PodTeardown
    plural: podteardowns
    singular: podteardown
    shortNames: [ptd]
    categories: [ebbtrace]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Namespace, type: string, jsonPath: .spec.pod.namespace}
        - {name: Pod, type: string, jsonPath: .spec.pod.name}
        - {name: Node, type: string, jsonPath: .spec.node.name}
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Millis, type: integer, jsonPath: .status.durationMs}
        - {name: Cause, type: string, jsonPath: ".status.causes[0].code"}
        - {name: Alive, type: boolean, jsonPath: .status.processesAlive}
        - {name: Age, type: date, jsonPath: .status.startedAt}
        - {name: Evidence, type: string, jsonPath: .status.evidence, priority: 1}
        - {name: Detail, type: string, jsonPath: ".status.causes[0].detail", priority: 1}
      schema:
        openAPIV3Schema:
          description: How a pod went, and why it took as long as it did. Named by the pod's UID.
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
                graceSeconds: {type: integer, format: int64, description: Of the first delete that was seen.}
                requests:
                  description: As the scheduler counts them; cpu in millicores, all else in whole units.
                  type: object
                  additionalProperties: {type: integer, format: int64}
                quotaLabels:
                  description: The pod's labels that choose its elastic quota.
                  type: object
                  additionalProperties: {type: string}
            status:
              type: object
              properties:
                state: {type: string, description: InProgress or Complete.}
                trigger:
                  description: >-
                    Deletion; or why the kubelet stopped a pod that nobody had deleted: NodeShutdown, Evicted,
                    Preempting or DeadlineExceeded.
                  type: string
                truncated: {type: boolean, description: A list or a text was cut to its limit.}
                startedAt: {type: string, format: date-time}
                durationMs: {type: integer, format: int64, minimum: 0, description: "While in progress, up to the last write."}
                phases:
                  description: Contiguous, and adding up to durationMs.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string, description: "Notice, Hook, Shutdown, Kill, Runtime, Network, Cleanup or Api."}
                      durationMs: {type: integer, format: int64, minimum: 0}
                causes:
                  description: Costliest first; empty for a healthy teardown.
                  type: array
                  items:
                    type: object
                    properties:
                      code: {type: string, description: One of those in docs/causes.md. Later releases may add more.}
                      container: {type: string}
                      costMs: {type: integer, format: int64, minimum: 0, description: Each millisecond is billed to one cause.}
                      ongoing: {type: boolean, description: "It was still costing time at the last write. Ignore it once Complete."}
                      basis: {type: string, description: Observed or Inferred.}
                      detail: {type: string}
                      fix: {type: string}
                      culprit: {type: string, description: "What pods can share: a plugin, finalizer, volume or budget."}
                      stack: {type: array, items: {type: string}, description: "A stuck thread's kernel stack, innermost first."}
                evidence:
                  description: Kernel; Partial if events were lost or missed; ApiOnly if the node had no agent.
                  type: string
                processesAlive: {type: boolean, description: Absent when unknown.}
                forced: {type: boolean, description: The object was removed while its containers ran.}
                containers:
                  description: How each container stopped. Times count from startedAt.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      process: {type: string}
                      signal: {type: string}
                      fate: {type: string, description: "Ignored, Handled, Blocked, Fatal, TooLate or Unknown."}
                      signalMs: {type: integer, format: int64}
                      killMs: {type: integer, format: int64}
                      exitMs: {type: integer, format: int64}
                      exitCode: {type: integer, format: int32}
