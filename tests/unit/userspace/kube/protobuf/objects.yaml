# Together these have every field of userspace/kube/protobuf_schema.h.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandboxed}
handler: runsc
overhead: {podFixed: {cpu: 250m, memory: 120Mi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: a-full
  labels: {status: given, pod-template-hash: abc}
  annotations: {note: marker, quoted: "\"größe\"\n", empty: ""}
  finalizers: [example.com/one, example.com/two]
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, uid: u1, controller: true}]
spec:
  nodeName: node-b
  os: {name: linux}
  runtimeClassName: sandboxed
  priorityClassName: system-node-critical
  terminationGracePeriodSeconds: 45
  shareProcessNamespace: true
  resources: {requests: {cpu: "2"}}
  resourceClaims: [{name: gpu, resourceClaimName: gpu}]
  tolerations: [{key: pool, value: hot, effect: NoSchedule}]
  initContainers:
    - name: proxy
      image: proxy
      livenessProbe: {exec: {command: [check, --quick]}}
      restartPolicy: Always
      lifecycle: {postStart: {httpGet: {port: 15021}}, preStop: {sleep: {seconds: 5}}}
  containers:
    - name: app
      image: app
      ports: [{name: http, containerPort: 8080}]
      livenessProbe:
        {httpGet: {port: http}, periodSeconds: 7, timeoutSeconds: 2, failureThreshold: 5, terminationGracePeriodSeconds: 9}
      readinessProbe: {tcpSocket: {port: 8080}}
      startupProbe: {grpc: {port: 9000}}
      resources: {requests: {cpu: 100m, memory: 1Gi, example.com/gpu: 1}, limits: {example.com/gpu: 1}}
      lifecycle: {postStart: {exec: {command: [sh, -c, ""]}}, preStop: {httpGet: {port: http}}, stopSignal: SIGQUIT}
      restartPolicy: Never
      restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [42, -1]}}]
  volumes:
    - {name: host, hostPath: {path: /data}}
    - {name: memory, emptyDir: {medium: Memory}}
    - {name: model, image: {reference: model}}
    - {name: disk, emptyDir: {}}
    - {name: claim, persistentVolumeClaim: {claimName: data}}
    - name: scratch
      ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
status:
  phase: Running
  reason: Evicted
  message: Usage of EmptyDir volume "cache" exceeds the limit "1Mi".
  podIPs: [{ip: 10.0.0.7}]
  startTime: "2026-01-02T03:04:05Z"
  conditions: [{type: DisruptionTarget, status: "True", reason: EvictionByEvictionAPI}]
  initContainerStatuses: [{name: proxy, containerID: "containerd://aa", state: {running: {}}}]
  extendedResourceClaimStatus:
    resourceClaimName: made
    requestMappings: [{containerName: app, resourceName: example.com/gpu, requestName: gpu}]
  containerStatuses:
    - name: app
      containerID: "containerd://bb"
      state: {terminated: {exitCode: -1, reason: Error}}
      allocatedResources: {memory: 2Gi}
      resources: {requests: {memory: 3Gi}}
      stopSignal: SIGINT
      started: true
      lastState: {terminated: {exitCode: 137, containerID: "containerd://cc", finishedAt: "2026-01-02T03:04:05Z"}}
  ephemeralContainerStatuses: [{name: debug, state: {terminated: {exitCode: 0}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: b-gated}
spec:
  hostNetwork: true
  hostPID: true
  schedulingGates: [{name: ebbtrace.io/quota}]
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
  containers: [{name: app, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: c-on-the-next-page}
spec:
  containers: [{name: app, image: app}]
---
apiVersion: v1
kind: Node
metadata: {name: node-b, labels: {status: given}}
spec: {unschedulable: true, taints: [{key: karpenter.sh/disrupted, effect: NoSchedule}]}
status:
  capacity: {cpu: "8", memory: 32Gi}
  allocatable: {cpu: 7500m, memory: 30Gi}
  volumesInUse: [kubernetes.io/csi/disk^one]
  conditions: [{type: Ready, status: Unknown, reason: NodeStatusUnknown}]
