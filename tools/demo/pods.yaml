# This pod exits as soon as it receives SIGTERM.
apiVersion: v1
kind: Pod
metadata: {name: healthy}
spec:
  containers:
    - name: app
      image: lab.local/busybox:1
      command: [workload, clean]
---
# The kernel drops a signal that PID 1 has no handler for.
apiVersion: v1
kind: Pod
metadata: {name: no-handler}
spec:
  terminationGracePeriodSeconds: 5
  containers:
    - name: app
      image: lab.local/busybox:1
      command: [workload, no-handler]
---
# The program would stop at once, but SIGTERM is sent to its parent shell.
apiVersion: v1
kind: Pod
metadata: {name: shell-wrapper}
spec:
  terminationGracePeriodSeconds: 8
  containers:
    - name: app
      image: lab.local/busybox:1
      command: [sh, -c, "workload clean; echo stopped"]
---
apiVersion: v1
kind: Pod
metadata: {name: slow-hook}
spec:
  containers:
    - name: app
      image: lab.local/busybox:1
      command: [workload, clean]
      lifecycle:
        preStop: {exec: {command: [sleep, "3"]}}
---
# This pod is Burstable, so its memory is subtracted from the node's batch capacity.
apiVersion: v1
kind: Pod
metadata: {name: big-cache}
spec:
  containers:
    - name: app
      image: lab.local/busybox:1
      command: [workload, memory, "512"]
      resources:
        requests: {memory: 512Mi}
