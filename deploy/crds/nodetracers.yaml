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
          description: >-
            A NodeTracer holds the heartbeat of a node's agent, and what the agent currently sees there. It has the same
            name as the node.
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
                heartbeatAt:
                  description: The agent updates this time every 30 s, using the API server's clock.
                  type: string
                  format: date-time
                version: {type: string}
                kernel: {type: string}
                hierarchy: {type: string, description: The agent traces this cgroup hierarchy.}
                sees:
                  description: This lists what the agent can observe with this kernel and its privileges.
                  type: array
                  items: {type: string}
                lostEvents: {type: integer, format: int64}
                sampledPods:
                  description: The agent has inspected the main processes of the pods with these UIDs.
                  type: array
                  items: {type: string}
                deaf:
                  description: The main processes of these containers would not act on SIGTERM.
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
                      code: {type: string, description: The code is SignalIgnored or SignalNotForwarded.}
                      handles:
                        description: >-
                          The process handles these other signals, which images commonly use as their stop signal.
                        type: array
                        items: {type: string}
                orphanCgroups:
                  description: These pod cgroups belong to no pod.
                  type: array
                  items:
                    type: object
                    properties:
                      podUid: {type: string}
                      path: {type: string}
                      since: {type: string, format: date-time}
                      populated: {type: boolean}
                heldCgroups:
                  description: These cgroups were removed, but the kernel has not freed them.
                  type: array
                  items:
                    type: object
                    properties:
                      podUid: {type: string}
                      path: {type: string}
                      since: {type: string, format: date-time}
                      populated: {type: boolean}
