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
        - {name: Harm, type: string, jsonPath: ".status.harms[0].code"}
        - {name: Alive, type: boolean, jsonPath: .status.processesAlive}
        - {name: Age, type: date, jsonPath: .status.startedAt}
        - {name: Evidence, type: string, jsonPath: .status.evidence, priority: 1}
        - {name: Detail, type: string, jsonPath: ".status.causes[0].detail", priority: 1}
      schema:
        openAPIV3Schema:
          description: >-
            A PodTeardown records how a pod terminated, and why that took as long as it did. Its name is the pod's UID.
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
                graceSeconds:
                  description: This is the grace period of the first delete request that was seen.
                  type: integer
                  format: int64
                requests:
                  description: >-
                    These are the pod's requests, as the scheduler counts them. CPU is in millicores, and all other
                    resources are in whole units.
                  type: object
                  additionalProperties: {type: integer, format: int64}
                quotaLabels:
                  description: These labels of the pod select its elastic quota.
                  type: object
                  additionalProperties: {type: string}
            status:
              type: object
              properties:
                state: {type: string, description: The state is InProgress or Complete.}
                trigger:
                  description: >-
                    The trigger is Deletion if the pod or its Node was deleted. If the kubelet stopped a pod that nobody
                    had deleted, it is NodeShutdown, Evicted, Preempting, DeadlineExceeded or Completion.
                  type: string
                reason: {type: string, description: This is what the kubelet said of a stop that it began.}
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
                      name:
                        description: The phase is Notice, Hook, Shutdown, Kill, Runtime, Network, Cleanup or Api.
                        type: string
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
                      pods: {type: array, items: {type: string}, description: Only a NodeTeardown sets this.}
                      morePods: {type: integer, format: int64, description: Only a NodeTeardown sets this.}
                      stack:
                        description: This is the kernel stack of a stuck thread. The innermost frame comes first.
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
                      morePods: {type: integer, format: int64, description: Only a NodeTeardown sets this.}
                      severity: {type: string, description: This is Warning or Info. A harm without one is a Warning.}
                      facts: *facts
                      remedy: *remedy
                      port: {type: integer, description: This is the port on which the pod listened.}
                      durationMs: {type: integer, format: int64, description: No replica was ready for this long.}
                      callers:
                        description: These addresses sent the most. They may not add up to the count.
                        type: array
                        items:
                          type: object
                          properties:
                            address: {type: string}
                            count: {type: integer, format: int64}
                notWatched:
                  description: This lists what the pod used and ebbtrace could not see.
                  type: array
                  items:
                    type: object
                    properties:
                      what:
                        description: >-
                          This is Connections, Datagrams, LocalCalls, LateClients, Requests, Processes, Mounts or Start.
                        type: string
                      detail: {type: string}
                traffic:
                  description: This describes the pod's clients, and the connections that came after the deletion.
                  type: object
                  properties:
                    connections: {type: integer, format: int64, description: This is absent if they were not watched.}
                    lastConnectionMs: {type: integer, format: int64}
                    sleepSeconds: {type: integer, format: int64, description: This preStop sleep would cover them.}
                    atLeast: {type: boolean, description: This is true if more may have come than could be seen.}
                    advice: {type: string}
                    notWatched: {type: string, description: This says what could not be counted.}
                    lastRequestMs: {type: integer, format: int64, description: A client last connected or sent data then.}
                    served:
                      description: >-
                        This is true if clients used the pod in or just before its stop. It is absent if they were not
                        watched.
                      type: boolean
                    clientPorts: {type: array, items: {type: integer}, description: The pod listened for clients here.}
                    awaitsClients:
                      description: This is true while clients still call the pod that has gone, so its harms will grow.
                      type: boolean
                    probePorts:
                      description: The pod listened here for probes or scrapes, and perhaps for clients too.
                      type: array
                      items: {type: integer}
                evidence:
                  description: >-
                    The evidence is Kernel if the agent saw the whole teardown, Partial if events were lost or missed,
                    and ApiOnly if the node had no agent.
                  type: string
                processesAlive:
                  description: This says whether the pod's processes are still running. It is absent if that is unknown.
                  type: boolean
                mayStart:
                  description: >-
                    This is true if the pod has no processes, but the kubelet may still start a container. It is absent
                    unless processesAlive is false.
                  type: boolean
                mountedVolumes:
                  description: >-
                    These volumes are still mounted after the pod has stopped. The list is absent until the agent has
                    checked them. A forced delete is safe only if the list is present and empty.
                  type: array
                  items: {type: string}
                annotationError:
                  description: This names each mistake in the annotations ebbtrace.io/expected-shutdown and ebbtrace.io/ignore.
                  type: string
                forced:
                  description: This is true if the Pod object was removed while its containers were running.
                  type: boolean
                containers:
                  description: This shows how each container stopped. Its times count from startedAt.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      process: {type: string}
                      signal: {type: string}
                      fate:
                        description: >-
                          The fate is what happened to the stop signal. It is Ignored, Handled, Blocked, Fatal, TooLate
                          or Unknown.
                        type: string
                      signalMs: {type: integer, format: int64}
                      killMs: {type: integer, format: int64}
                      exitMs: {type: integer, format: int64}
                      exitCode: {type: integer, format: int32}
