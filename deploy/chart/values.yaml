image:
  # No public image exists. `./run image` builds one under this name; docs/install.md says how to push it.
  repository: localhost/ebbtrace
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

agent:
  # report: write node and pod usage into Koordinator's NodeMetric.
  enable: []
  # all, or notable to leave healthy teardowns to the metrics.
  record: all
  # Metrics and probes, on the node's own network. ":9464" opens them to other machines.
  listen: 127.0.0.1:9464
  # When false, the agent has the capabilities below and no others.
  privileged: true
  capabilities: [BPF, PERFMON, SYSLOG]
  # Any other flag of ebb-agent: [--overdue-platform=10s].
  extraArgs: []
  env: []
  nodeSelector: {}
  resources:
    requests: {cpu: 5m, memory: 48Mi}
    limits: {memory: 256Mi}

controller:
  # When false there is no Deployment, but its service account stays, for a controller that runs elsewhere.
  enabled: true
  replicas: 2
  # Any of slo, resources, quota, requeue and cleanup. Each brings its own permissions.
  enable: []
  # With quota: when a terminating pod stops counting. gone, grace, immediate or exited.
  quotaRelease: exited
  # With cleanup. Empty values leave the controller's defaults.
  cleanup:
    # The text of a rules file.
    rules: ""
    # What those rules may delete, each as PLURAL.GROUP: [servicel2statuses.metallb.io].
    resources: []
    quarantine: ""
    dryRun: false
  # Any other flag of ebb-controller: [--keep-for=30d].
  extraArgs: []
  nodeSelector: {}
  tolerations: []
  resources:
    # Enough for 1,000 Nodes and 30,000 Pods; docs/performance.md has the figures for more.
    requests: {cpu: 10m, memory: 128Mi}
    limits: {memory: 1Gi}

viewer:
  # The ClusterRole ebb-viewer reads all that ebb's read-only commands do, Pods in every namespace included.
  # When true it reads only the records, which is enough for `ebb top`, and for `ebb why` once there is a record.
  recordsOnly: false

admissionPolicy:
  # Lets each agent write only what concerns its own node. Left out before Kubernetes 1.30.
  enabled: true
