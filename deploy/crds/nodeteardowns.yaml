apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeteardowns.ebbtrace.io
spec:
  group: ebbtrace.io
  scope: Cluster
  names:
    kind: NodeTeardown
    plural: nodeteardowns
    singular: nodeteardown
    shortNames: [ntd]
    categories: [ebbtrace]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Node, type: string, jsonPath: .spec.node.name}
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Outcome, type: string, jsonPath: .status.outcome}
        - {name: Millis, type: integer, jsonPath: .status.durationMs}
        - {name: Cause, type: string, jsonPath: ".status.causes[0].code"}
        - {name: Pod, type: string, jsonPath: ".status.causes[0].pods[0]"}
        - {name: Age, type: date, jsonPath: .status.startedAt}
        - {name: Trigger, type: string, jsonPath: .status.trigger, priority: 1}
      schema:
        openAPIV3Schema:
          description: One episode of emptying or deleting a node. Named by the Node's UID and the episode.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                node:
                  type: object
                  properties:
                    name: {type: string}
                    uid: {type: string}
                episode: {type: integer, format: int64}
            status:
              type: object
              properties:
                state: {type: string, description: InProgress or Complete.}
                truncated: {type: boolean, description: A list or a text was cut to its limit.}
                startedAt: {type: string, format: date-time}
                durationMs: {type: integer, format: int64, minimum: 0, description: "While in progress, up to the last write."}
                phases:
                  description: Contiguous, and adding up to durationMs.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string, description: "Drain, Removal or Orphans."}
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
                      pods: {type: array, items: {type: string}, description: As namespace/name.}
                outcome: {type: string, description: "Emptied, Deleted or Returned; absent while in progress."}
                trigger: {type: string, description: "Cordon, Deletion, Removal, or an autoscaler's taint."}
                nodeGoneMs: {type: integer, format: int64, description: When the Node object went.}
                pods:
                  description: The pods that it waited for. Times count from startedAt.
                  type: array
                  items:
                    type: object
                    properties:
                      namespace: {type: string}
                      name: {type: string}
                      uid: {type: string}
                      startMs: {type: integer, format: int64, description: Absent until it is asked to leave.}
                      endMs: {type: integer, format: int64, description: Absent until its object is gone.}
                      critical: {type: boolean, description: It is on the critical path.}
                cleaned:
                  description: What the controller removed after the Node, as Kind/name.
                  type: array
                  items: {type: string}
