#include "controller/runtime/cluster.h"

#include <algorithm>

namespace ebb::controller {
namespace {

// Pods that are not terminating use nearly all of the controller's memory. If such a pod disappears, the only
// question is whether any container ran, so one container is enough to keep.
Pod parseLeanPod(json::View view) {
  Pod pod = kube::parsePod(view);
  if (pod.meta.deleting() || pod.containers.empty()) return pod;
  Container kept = *std::ranges::max_element(pod.containers, {}, &Container::running);
  std::string().swap(kept.image);
  pod.containers = std::vector{std::move(kept)};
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
      pods(parseLeanPod, [](const Pod& pod) { return pod.nodeName; }),
      podTeardowns(kube::kPodTeardowns.parse,
                   [](const PodTeardown& record) { return record.spec.node.name; }),
      tracers(parseLeanTracer),
      watches(client) {
  watches.add(tracers, {kube::kNodeTracers.resource});
  watches.add(podTeardowns, {kube::kPodTeardowns.resource});
  watches.add(nodes, {.resource = kube::kNodes.resource, .protobuf = true});
  watches.add(pods, {.resource = kube::kPods.resource, .protobuf = true});
}

}  // namespace ebb::controller
