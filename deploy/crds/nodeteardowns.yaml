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
          description: >-
            A NodeTeardown records one drain or deletion of a node, which is called an episode. Its name is the Node's
            UID and the episode number.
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
                state: {type: string, description: The state is InProgress or Complete.}
                truncated: {type: boolean, description: This is true if a list or a text was cut to its size limit.}
                startedAt: {type: string, format: date-time}
                durationMs:
                  description: For an open record, this is the duration at the last write.
                  type: integer
                  format: int64
                  minimum: 0
                phases:
                  description: The phases follow each other without gaps, and add up to durationMs.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string, description: "The phase is Drain, Removal or Orphans."}
                      durationMs: {type: integer, format: int64, minimum: 0}
                causes:
                  description: The cause with the highest cost comes first. A healthy teardown has no causes.
                  type: array
                  items:
                    type: object
                    properties:
                      code: {type: string, description: docs/causes.md lists the codes. Later releases may add more.}
                      container: {type: string}
                      costMs:
                        description: >-
                          This is the time attributed to the cause. Each millisecond belongs to only one cause.
                        type: integer
                        format: int64
                        minimum: 0
                      ongoing:
                        description: >-
                          This is true if the cause was still adding time at the last write. Ignore it once the state is
                          Complete.
                        type: boolean
                      basis:
                        description: >-
                          The basis is Observed if the kernel or the API showed the cause, and Inferred otherwise.
                        type: string
                      detail: {type: string}
                      fix: {type: string}
                      facts: &facts
                        description: These are the facts from which the detail is made. Each finding has only some of them.
                        type: object
                        properties:
                          reason: {type: string, description: This names a special case of the code.}
                          component: {type: string, description: "This is Runtime, Shim or Kubelet."}
                          process: &process
                            type: object
                            properties:
                              pid: {type: integer, format: int64}
                              comm: {type: string}
                          child: *process
                          peer: *process
                          tid: {type: integer, format: int64}
                          signal: {type: string}
                          exitCode: {type: integer, format: int64}
                          ports: {type: array, items: {type: integer}}
                          count: {type: integer, format: int64}
                          limit: {type: integer, format: int64}
                          percent: {type: integer, format: int64}
                          seconds: {type: integer, format: int64}
                          durationMs: {type: integer, format: int64}
                          names: {type: object, additionalProperties: {type: string}}
                          killed: {type: boolean}
                          current: {type: boolean}
                          bytes: {type: integer, format: int64}
                      remedy: &remedy
                        description: This is the remedy from which the fix is made.
                        type: object
                        properties:
                          kind: {type: string, description: This is a name such as AddSleep or RaiseGracePeriod.}
                          seconds: {type: integer, format: int64}
                          caveat: {type: string, description: This says whether more time would help.}
                          containers: {type: array, items: {type: string}, description: These need the change.}
                      severity:
                        description: >-
                          The severity is Info for time that was asked for or is routine, and Warning otherwise. A cause
                          without one is a Warning.
                        type: string
                      waitingOn:
                        description: This is what the process waited for most of the time, if that is known.
                        type: object
                        properties:
                          kind:
                            description: docs/waits.md lists the kinds. Later releases may add more.
                            type: string
                          process: {type: string}
                          detail: {type: string}
                          facts: *facts
                          idleMs:
                            description: The connections had carried no data for this long at the last write.
                            type: integer
                            format: int64
                      culprit:
                        description: >-
                          This names the thing at fault that several pods can have in common, such as a CNI plugin,
                          finalizer, volume or PodDisruptionBudget.
                        type: string
                      stack: {type: array, items: {type: string}, description: Only a PodTeardown sets this.}
                      morePods: {type: integer, format: int64, description: This counts the pods that the list leaves out.}
                      pods:
                        description: These pods have the cause. Each is given as namespace/name.
                        type: array
                        items: {type: string}
                harms:
                  description: These say what the teardown broke, however fast it was. docs/harms.md lists the codes.
                  type: array
                  items:
                    type: object
                    properties:
                      code: {type: string}
                      container: {type: string}
                      count: {type: integer, format: int64, description: This counts the connections or processes.}
                      basis: {type: string}
                      detail: {type: string}
                      fix: {type: string}
                      pods: {type: array, items: {type: string}, description: Only a NodeTeardown sets this.}
                      severity: {type: string, description: This is Warning or Info. A harm without one is a Warning.}
                      facts: *facts
                      remedy: *remedy
                      morePods: {type: integer, format: int64, description: This counts the pods that the list leaves out.}
                      port: {type: integer, description: Only a PodTeardown sets this.}
                      durationMs: {type: integer, format: int64, description: No replica was ready for this long.}
                      callers:
                        description: Only a PodTeardown sets this.
                        type: array
                        items:
                          type: object
                          properties:
                            address: {type: string}
                            count: {type: integer, format: int64}
                notWatched:
                  description: This lists what ebbtrace could not see of the node's pods.
                  type: array
                  items:
                    type: object
                    properties:
                      what:
                        description: >-
                          This is Connections, Datagrams, LocalCalls, LateClients, Requests, Processes, Mounts or Start.
                        type: string
                      detail: {type: string}
                outcome:
                  description: >-
                    The outcome is Emptied, Deleted or Returned. It is absent while the teardown is in progress.
                  type: string
                trigger:
                  description: >-
                    This says what started the teardown. It is Cordon, Deletion, Removal, or an autoscaler's taint.
                  type: string
                drainer:
                  description: This names the program that drains the node, such as Karpenter. A plain cordon has none.
                  type: string
                steps:
                  description: These steps followed the drain. Their times count from startedAt.
                  type: array
                  items:
                    type: object
                    properties:
                      code: {type: string, description: "This is VolumeDetachPending, MachineTerminating or Finalizer."}
                      startMs: {type: integer, format: int64}
                      endMs: {type: integer, format: int64}
                replacements:
                  description: >-
                    A disruption budget made the drain wait for these steps in the start of other pods. Their times count
                    from startedAt.
                  type: array
                  items:
                    type: object
                    properties:
                      budget: {type: string, description: This is given as namespace/name.}
                      startMs: {type: integer, format: int64}
                      endMs: {type: integer, format: int64, description: This is absent while the drain still waits.}
                      facts: *facts
                nodeGoneMs:
                  description: The Node object was removed at this time, counted from startedAt.
                  type: integer
                  format: int64
                pods:
                  description: The teardown waited for these pods. Their times count from startedAt.
                  type: array
                  items:
                    type: object
                    properties:
                      namespace: {type: string}
                      name: {type: string}
                      uid: {type: string}
                      workload:
                        type: object
                        properties:
                          kind: {type: string}
                          name: {type: string}
                      startMs:
                        description: The pod was evicted or deleted at this time. The field is absent until then.
                        type: integer
                        format: int64
                      endMs:
                        description: >-
                          The Pod object was removed, or the drainer stopped waiting for it, at this time. The field
                          is absent until then.
                        type: integer
                        format: int64
                      leftBehind:
                        description: This is true if the drainer went on before the pod's teardown had ended.
                        type: boolean
                      group:
                        description: >-
                          The drainer evicts a pod only after those of lower groups. The field is absent in the first.
                        type: integer
                        format: int64
                      heldBy:
                        description: This is EvictionBlocked or DisruptionOptOut, if the pod's eviction had to wait.
                        type: string
                      heldMs:
                        description: That wait began at this time, and ended at startMs.
                        type: integer
                        format: int64
                      critical:
                        description: >-
                          This is true if the pod is on the critical path, which determined how long the teardown took.
                        type: boolean
                      evicted:
                        description: This is true if the pod was evicted through the Eviction API, as in a drain.
                        type: boolean
                      awaitsRecord:
                        description: >-
                          This is true while the pod's own record may still add causes or harms. The NodeTeardown
                          is exported when it is complete and no pod has this field.
                        type: boolean
                cleaned:
                  description: >-
                    The controller deleted these objects after the Node was deleted. Each is given as Kind/name.
                  type: array
                  items: {type: string}
