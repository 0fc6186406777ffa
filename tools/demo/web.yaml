# This server exits as soon as it receives SIGTERM, while clients are still sent to it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: app
          image: lab.local/busybox:1
          command: [workload, init, httpd, -f, -p, "8080"]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
---
# The demo sets its endpoints, and does so late, as a cloud's load balancer would.
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  ports: [{port: 8080}]
