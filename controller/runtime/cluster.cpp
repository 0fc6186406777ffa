#include "controller/runtime/cluster.h"

#include <algorithm>

namespace ebb::controller {
namespace {

// Nearly all of the controller's memory is pods that are staying. Should one vanish unannounced, all
// that is asked of its containers is whether any ran, and one of them can answer that.
Pod parseLeanPod(json::View view) {
  Pod pod = kube::parsePod(view);
  if (pod.meta.deleting() || pod.containers.empty()) return pod;
  pod.containers = std::vector{*std::ranges::max_element(pod.containers, {}, &Container::running)};
  return pod;
}

// Its list of pods is for `ebb check`.
NodeTracer parseLeanTracer(json::View view) {
  NodeTracer tracer = kube::kNodeTracers.parse(view);
  tracer.status.sampledPods = std::vector<std::string>();
  return tracer;
}

}  // namespace

Cluster::Cluster(kube::Client writer, const kube::Client& reader, std::string ownNamespace)
    : client(std::move(writer)),
      ns(std::move(ownNamespace)),
      pods(parseLeanPod, [](const Pod& pod) { return pod.nodeName; }),
      podTeardowns(kube::kPodTeardowns.parse,
                   [](const PodTeardown& record) { return record.spec.node.name; }),
      tracers(parseLeanTracer),
      watches(reader) {
  watches.add(tracers, {kube::kNodeTracers.resource});
  watches.add(podTeardowns, {kube::kPodTeardowns.resource});
  watches.add(nodes, {kube::kNodes.resource});
  watches.add(pods, {kube::kPods.resource});
}

}  // namespace ebb::controller
