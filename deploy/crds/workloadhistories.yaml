apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadhistories.ebbtrace.io
spec:
  group: ebbtrace.io
  scope: Namespaced
  names:
    kind: WorkloadHistory
    plural: workloadhistories
    singular: workloadhistory
    shortNames: [wlh]
    categories: [ebbtrace]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Revision, type: string, jsonPath: ".status.revisions[0].name"}
        - {name: Stops, type: integer, jsonPath: ".status.revisions[0].stops"}
        - {name: Warned, type: integer, jsonPath: ".status.revisions[0].notable"}
        - {name: Harmed, type: integer, jsonPath: ".status.revisions[0].harmed"}
        - {name: Unrecorded, type: integer, jsonPath: ".status.revisions[0].unrecorded"}
        - {name: Last stop, type: date, jsonPath: ".status.revisions[0].lastStopAt"}
      schema:
        openAPIV3Schema:
          description: >-
            A WorkloadHistory sums up how the pods of one workload have stopped. The controller writes it. Each stop is
            either in status.stops or in one of status.totals.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                workload:
                  description: A pod without a controller is a workload of the kind Pod.
                  type: object
                  properties:
                    kind: {type: string}
                    name: {type: string}
            status:
              type: object
              properties:
                revisions:
                  description: These count all stops of the last five revisions. The one that stopped last comes first.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      lastStopAt: {type: string, format: date-time}
                      stops: {type: integer, format: int64}
                      unrecorded: {type: integer, format: int64, description: These pods have gone without a record.}
                      notable: {type: integer, format: int64, description: These stops have a Warning.}
                      harmed: {type: integer, format: int64, description: These stops have a harm that is a Warning.}
                stops:
                  description: These are the open and the latest stops. The oldest comes first.
                  type: array
                  items:
                    type: object
                    properties:
                      pod: {type: string}
                      uid: {type: string}
                      node: {type: string}
                      revision: {type: string}
                      job: {type: string, description: This is set if the workload is a CronJob.}
                      graceSeconds: {type: integer, format: int64}
                      recorded:
                        description: If this is false, the status has only the state and the times that the API showed.
                        type: boolean
                      status:
                        description: >-
                          This is the status of the pod's PodTeardown, without callers and without the details of causes
                          on the node.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                totals:
                  description: These sum up the older stops, with their findings. The oldest comes first.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      revision: {type: string, description: This is absent if the stops have none, or several.}
                      from: {type: string, format: date-time}
                      to: {type: string, format: date-time}
                      stops: {type: integer, format: int64}
                restarts:
                  description: >-
                    These are the spec and the status of the ten latest ContainerRestarts, in brief as the stops are.
                    The latest comes first.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                moreRestarts:
                  description: This is the sum of the counts in the workload's other ContainerRestarts.
                  type: integer
                  format: int64
                countedUntil:
                  description: A stop that began by this time, and is not listed, is in the totals or is never counted.
                  type: string
                  format: date-time
                watchedSince:
                  description: The controller has seen every deletion since this time.
                  type: string
                  format: date-time
                runningPods:
                  description: >-
                    This is a hash of the pods that ran at the last write. If other pods run now, a stop may be missing.
                  type: string
                runningRevisions: {type: array, items: {type: string}, description: Those pods had these revisions.}
                updatedAt: {type: string, format: date-time}
