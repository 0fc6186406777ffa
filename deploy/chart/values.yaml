image:
  # There is no public image. `./run image` builds one with this name, and docs/install.md says how to push it.
  repository: localhost/ebbtrace
  # If this is empty, the chart's appVersion is used.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

agent:
  # With report, the agent writes node and pod usage into Koordinator's NodeMetric.
  enable: []
  # This is all or notable. With notable, healthy teardowns get no record and appear only in the metrics.
  record: all
  # The agent serves metrics and probes here, on the node's network. Set ":9464" to let other machines reach them.
  listen: 127.0.0.1:9464
  # If this is false, the agent does not count the traffic of stopping pods.
  traceConnections: true
  # If this is false, the agent does not record the restarts of containers.
  traceRestarts: true
  # If this is false, the agent has only the capabilities below.
  privileged: true
  capabilities: [BPF, PERFMON]
  # This passes any other flag to ebb-agent, for example [--overdue-platform=10s].
  extraArgs: []
  env: []
  nodeSelector: {}
  # If this is empty, the agent stays off EKS Fargate and virtual-kubelet nodes. Any other value replaces that rule.
  affinity: {}
  tolerations: [{operator: Exists}]
  # For a system class, the chart also creates the ResourceQuota without which GKE admits no such pod.
  priorityClassName: system-node-critical
  resources:
    requests: {cpu: 5m, memory: 32Mi}
    limits: {memory: 256Mi}

controller:
  # If this is false, there is no Deployment. The service account stays, so that a controller can run elsewhere.
  enabled: true
  replicas: 2
  # This turns on any of the features slo, resources, quota, requeue and cleanup. Each one adds its own permissions.
  enable: []
  # This says when a terminating pod stops counting against its quota. It is gone, grace, immediate or exited.
  # Only the quota feature uses it.
  quotaRelease: exited
  # Only the cleanup feature uses these settings. If a value is empty, the controller's default applies.
  cleanup:
    # This is the text of a file with additional rules.
    rules: ""
    # Those rules may delete these resources. Write each as PLURAL.GROUP, for example [servicel2statuses.metallb.io].
    resources: []
    quarantine: ""
    dryRun: false
  # This passes any other flag to ebb-controller, for example [--keep-for=30d].
  extraArgs: []
  # With a URL such as http://collector.observability:4318, each finished teardown is sent there as a trace.
  otlpEndpoint: ""
  # This sets any other variable, for example OTEL_EXPORTER_OTLP_HEADERS from a Secret.
  env: []
  nodeSelector: {}
  tolerations: []
  resources:
    # This is enough for 1,000 Nodes and 30,000 Pods. docs/performance.md has the figures for larger clusters.
    requests: {cpu: 10m, memory: 128Mi}
    limits: {memory: 1Gi}

monitoring:
  # These two need the Prometheus Operator. The PodMonitor also needs agent.listen=:9464.
  podMonitor: false
  prometheusRule: false
  # This creates a ConfigMap with the label grafana_dashboard, which Grafana's sidecar loads.
  dashboard: false
  # All three get these labels, for example {release: kube-prometheus-stack}.
  labels: {}

viewer:
  # The ClusterRole ebb-viewer can read everything that ebb's read-only commands need, including all Pods.
  # If this is true, it can read only the records. That is enough for `ebb top`, and for `ebb why` once a record exists.
  recordsOnly: false

admissionPolicy:
  # The policy lets each agent write only the objects of its own node. It is not installed before Kubernetes 1.30.
  enabled: true
