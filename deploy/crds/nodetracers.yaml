apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodetracers.ebbtrace.io
spec:
  group: ebbtrace.io
  scope: Cluster
  names:
    kind: NodeTracer
    plural: nodetracers
    singular: nodetracer
    shortNames: [ntr]
    categories: [ebbtrace]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Heartbeat, type: date, jsonPath: .status.heartbeatAt}
        - {name: Version, type: string, jsonPath: .status.version}
        - {name: Kernel, type: string, jsonPath: .status.kernel}
        - {name: Cgroups, type: string, jsonPath: .status.hierarchy}
        - {name: Lost, type: integer, jsonPath: .status.lostEvents}
      schema:
        openAPIV3Schema:
          description: A node's agent, and what it sees there now. Named as the node.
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
            status:
              type: object
              properties:
                heartbeatAt: {type: string, format: date-time, description: "By the API server's clock, every 30 s."}
                version: {type: string}
                kernel: {type: string}
                hierarchy: {type: string, description: The cgroup hierarchy that is followed.}
                sees: {type: array, items: {type: string}, description: What this kernel and the agent's privileges allow.}
                lostEvents: {type: integer, format: int64}
                sampledPods:
                  description: UIDs of the pods whose main processes were looked at.
                  type: array
                  items: {type: string}
                deaf:
                  description: Containers whose main process would not act on SIGTERM.
                  type: array
                  items:
                    type: object
                    properties:
                      pod:
                        type: object
                        properties:
                          namespace: {type: string}
                          name: {type: string}
                          uid: {type: string}
                      container: {type: string}
                      process: {type: string}
                      code: {type: string, description: SignalIgnored or SignalNotForwarded.}
                      handles:
                        description: Other signals that it handles and that images commonly stop with.
                        type: array
                        items: {type: string}
                orphanCgroups:
                  description: Pod cgroups that belong to no pod.
                  type: array
                  items:
                    type: object
                    properties:
                      podUid: {type: string}
                      path: {type: string}
                      since: {type: string, format: date-time}
                      populated: {type: boolean}
                heldCgroups:
                  description: Removed cgroups that the kernel has not freed.
                  type: array
                  items:
                    type: object
                    properties:
                      podUid: {type: string}
                      path: {type: string}
                      since: {type: string, format: date-time}
                      populated: {type: boolean}
