#include "controller/requeue/requeuer.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/metrics.h"

namespace ebb::controller {
namespace {

// Any other key is a pod's, and has a slash.
constexpr const char* kSweepKey = "sweep";
constexpr const char* kRequeuedAnnotation = "ebbtrace.io/requeued-at";

constexpr metrics::Metric kRequeues{"ebb_requeued_pods_total",
                                    "Times that an unschedulable pod was woken after a Node's deletion."};

}  // namespace

Result<bool> ignoresNodeDeletions(json::View version) {
  // Some vendors leave `major` and `minor` empty, or write "31+".
  const std::string_view text = version["gitVersion"].text();
  const auto parts = split(text, "v.-+");
  const auto major = parts.size() < 2 ? std::nullopt : parseInteger<int>(parts[0]);
  const auto minor = parts.size() < 2 ? std::nullopt : parseInteger<int>(parts[1]);
  if (!major || !minor)
    return fail(Fault::Invalid, "the API server's version, \"{}\", is not like v1.31.4", truncated(text, 64));
  return std::pair(*major, *minor) < std::pair(1, 32);
}

bool mayFitOnFewerNodes(const Pod& pod) {
  return pod.nodeName.empty() && pod.unschedulable && pod.mustSpread && !pod.meta.deleting() &&
         !pod.finished();
}

RequeueReconciler::RequeueReconciler(Cluster& cluster)
    : Reconciler("requeue", cluster.clock()), cluster_(cluster) {
  cluster.nodes.onChange([this](const kube::Change<kube::Node>& change) {
    if (change.after) return;
    lastDeletion_ = cluster_.clock().now();
    queue().add(kSweepKey);
  });
}

Result<> RequeueReconciler::reconcile(const std::string& key) {
  return key == kSweepKey ? sweep() : wake(key);
}

Result<> RequeueReconciler::sweep() {
  const BootTime now = cluster_.clock().now();
  if (now < nextSweep_) {
    queue().add(kSweepKey, nextSweep_ - now);
    return {};
  }
  // Asked each time, since a cluster can be upgraded under a running controller.
  const json::Document version = EBB_TRY(cluster_.client.getPath("/version"));
  const bool needed = EBB_TRY(ignoresNodeDeletions(version.root()));
  nextSweep_ = now + kSweepSpacing;
  if (!std::exchange(saidNeedless_, !needed) && !needed)
    log::info("requeue: nothing to do, as Kubernetes {} retries pods by itself",
              version["gitVersion"].text());
  if (!needed) return {};
  for (const auto& pod : cluster_.pods.indexed("")) {
    if (mayFitOnFewerNodes(*pod)) queue().add(pod->meta.key());
  }
  if (now < lastDeletion_.load() + kSchedulerLag) queue().add(kSweepKey, kSweepSpacing);
  return {};
}

Result<> RequeueReconciler::wake(const std::string& key) {
  const auto pod = cluster_.pods.get(key);
  if (!pod || !mayFitOnFewerNodes(*pod)) return {};
  const Json annotations{{kRequeuedAnnotation, formatMicros(cluster_.clock().wall())}};
  const auto written =
      cluster_.client.mergePatch({kube::kPods.resource, pod->meta.name, pod->meta.ns},
                                 {{"metadata", {{"uid", pod->meta.uid}, {"annotations", annotations}}}});
  if (!written) return orGone(written);
  metrics::count(kRequeues);
  log::debug("requeue: woke pod {}", key);
  return {};
}

}  // namespace ebb::controller
