#include "controller/requeue/requeuer.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/metrics.h"

namespace ebb::controller {
namespace {

constexpr const char* kRequeuedAnnotation = "ebbtrace.io/requeued-at";

constexpr metrics::Metric kRequeues{"ebb_requeued_pods_total",
                                    "Times that an unschedulable pod was requeued after a Node's deletion."};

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

RequeueReconciler::RequeueReconciler(Cluster& cluster) : Reconciler("requeue", cluster) {
  cluster.nodes.onChange([this](const kube::Change<kube::Node>& change) {
    if (change.after) return;
    lastDeletion_ = clock().now();
    sweep_(0s);
  });
}

Result<Requeue> RequeueReconciler::sweep() {
  const BootTime now = clock().now();
  if (lastDeletion_.load() == BootTime()) return {};
  if (now < nextSweep_) return Requeue{nextSweep_ - now};
  // The version is read each time, because the cluster can be upgraded while the controller runs.
  const json::Document version = EBB_TRY(client_.getPath("/version"));
  const bool needed = EBB_TRY(ignoresNodeDeletions(version.root()));
  nextSweep_ = now + kSweepSpacing;
  if (!std::exchange(saidNeedless_, !needed) && !needed)
    log::info("requeue: nothing to do, because Kubernetes {} retries pods by itself",
              version["gitVersion"].text());
  if (!needed) return {};
  for (const auto& pod : cluster_.pods.indexed("")) {
    if (mayFitOnFewerNodes(*pod)) queue_.add(pod->meta.key());
  }
  return now < lastDeletion_.load() + kSchedulerLag ? Requeue{kSweepSpacing} : Requeue{};
}

Result<Requeue> RequeueReconciler::reconcile(const std::string& key) {
  const auto pod = cluster_.pods.get(key);
  if (!pod || !mayFitOnFewerNodes(*pod)) return {};
  const Json annotations{{kRequeuedAnnotation, formatMicros(clock().wall())}};
  const auto written =
      client_.mergePatch({kube::kPods.resource, pod->meta.name, pod->meta.ns},
                         {{"metadata", {{"uid", pod->meta.uid}, {"annotations", annotations}}}});
  if (written.failedWith(Fault::NotFound)) return {};
  if (!written) return written.error();
  metrics::count(kRequeues);
  log::debug("requeue: requeued pod {}", key);
  return {};
}

}  // namespace ebb::controller
