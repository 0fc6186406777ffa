apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
staticPodPath: /run/lab/manifests
volumePluginDir: /var/lib/kubelet/volume-plugins
tlsCertFile: /run/lab/pki/server.crt
tlsPrivateKeyFile: /run/lab/pki/server.key
authentication:
  x509: {clientCAFile: /run/lab/pki/ca.crt}

# Room for a full node of 110 beside ebbtrace's own pods.
maxPods: 120
systemReserved: {memory: "@RESERVED_MEMORY@"}

# The machine is someone's own: its swap, disk and memory are no reason to refuse or evict a pod.
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: "0%"}

# `--dns` replaces this. Without it, naming a server that refuses spares each pod a Warning.
clusterDNS: [10.88.0.1]
resolvConf: ""
makeIPTablesUtilChains: false

# Together these let the kubelet start without CAP_SYS_RESOURCE.
oomScoreAdj: 0
featureGates: {KubeletInUserNamespace: true}
