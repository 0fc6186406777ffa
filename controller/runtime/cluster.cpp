#include "controller/runtime/cluster.h"

namespace ebb::controller {
namespace {

// Pods that are not terminating use nearly all of the controller's memory. If such a pod disappears, the only
// question is whether any container ran.
Pod parseLeanPod(json::View view, LabelsPool& labels) {
  Pod pod = kube::parsePod(view);
  pod.meta.labels = labels.intern(pod.meta.labels);
  pod.ports = std::vector<ContainerPort>();
  pod.probes = std::vector<Probe>();
  pod.addresses = std::vector<std::string>();
  if (pod.meta.deleting()) return pod;
  pod.runsUnlisted = pod.containersRun();
  pod.containers = std::vector<Container>();
  return pod;
}

// Only `ebb check` reads the list of sampled pods.
NodeTracer parseLeanTracer(json::View view) {
  NodeTracer tracer = kube::kNodeTracers.parse(view);
  tracer.status.sampledPods = std::vector<std::string>();
  return tracer;
}

}  // namespace

Cluster::Cluster(kube::Client reader, std::string ownNamespace)
    : client(std::move(reader)),
      ns(std::move(ownNamespace)),
      pods([labels = LabelsPool()](json::View view) mutable { return parseLeanPod(view, labels); },
           [](const Pod& pod) { return pod.nodeName; }),
      podTeardowns(kube::kPodTeardowns.parse,
                   [](const PodTeardown& record) { return record.spec.node.name; }),
      tracers(parseLeanTracer),
      watches(client) {
  watches.add(tracers, {.resource = kube::kNodeTracers.resource, .cached = true});
  watches.add(podTeardowns, {kube::kPodTeardowns.resource});
  watches.add(restarts, {kube::kRestarts.resource}, kube::Need::IfServed);
  watches.add(nodes, {.resource = kube::kNodes.resource, .protobuf = true, .cached = true});
  watches.add(pods, {.resource = kube::kPods.resource, .protobuf = true, .cached = true});
}

}  // namespace ebb::controller
