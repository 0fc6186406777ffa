#include "agent/usage/reporter.h"

#include "agent/usage/status.h"
#include "base/decode.h"
#include "base/metrics.h"

namespace ebb::usage {
namespace {

constexpr Duration kSamplePeriod = 1s;
// No sample is taken during a write, so the time-out is short.
constexpr Duration kWriteTimeout = 5s;

constexpr metrics::Metric kReports{"ebb_usage_reports_total",
                                   "Reports written to the NodeMetric, by what prompted them."};
constexpr metrics::Metric kLeftToOther{"ebb_usage_standing_down",
                                       "1 while koordlet or another program reports for this node."};

}  // namespace

Result<> UsageReporter::start() {
  EBB_TRY(readNode("/proc"));
  nodes_.onChange([this](const auto& /*change*/) { wake(); });
  metrics_.onChange([this](const auto& /*change*/) { wake(); });
  const std::string mine = kube::fieldIs("metadata.name", source_.nodeName);
  watches_.add(nodes_, {.resource = kube::kNodes.resource, .fields = mine, .metadataOnly = true});
  watches_.add(metrics_, {.resource = colocation::kNodeMetrics.resource, .fields = mine},
               kube::Need::IfServed);
  watches_.add(slos_, {.resource = colocation::kNodeSlos.resource, .fields = mine}, kube::Need::IfServed);
  EBB_TRY(watches_.start());
  wake();
  worker_ = queue_.startWorker();
  return {};
}

Result<kube::Requeue> UsageReporter::step() {
  const auto metric = metrics_.synced() ? metrics_.get(source_.nodeName) : nullptr;
  if (metric) {
    const json::Document spec = EBB_TRY(json::Document::of(metric->spec));
    policy_ = SamplingPolicy::of(json::decode<colocation::CollectPolicy>(spec["metricCollectPolicy"]));
    if (std::exchange(watchedVersion_, metric->meta.resourceVersion) != metric->meta.resourceVersion)
      latestVersion_ = watchedVersion_;
  }
  pods_ = withLingering(source_.pods(), pods_, [this](const Pod& pod) { return hasProcesses(pod); });
  EBB_TRY(collect());

  const auto node = nodes_.get(source_.nodeName);
  if (!metric || !node || standsDown(*metric) || history_.empty())
    return kube::Requeue{nextSampleAt_ - clock().now()};
  // A new object, a new Node or a new policy should not wait for the period.
  const std::string occasion = metric->meta.uid + node->meta.uid + metric->spec;
  if (std::exchange(occasion_, occasion) != occasion) schedule_.restart();
  const ReportTrigger trigger = history_.trigger(policy_);
  if (schedule_.due(trigger, policy_.period) <= clock().now()) report(trigger);
  return kube::Requeue{std::min(nextSampleAt_, schedule_.due(history_.trigger(policy_), policy_.period)) -
                       clock().now()};
}

// Notes which pods have exited, and takes a sample if one is due.
Result<> UsageReporter::collect() {
  const BootTime now = clock().now();
  const bool sampling = now >= nextSampleAt_;
  const tracer::Hierarchy& hierarchy = source_.tracer.hierarchy();
  const std::vector<tracer::KnownCgroup> known = source_.tracer.cgroups();
  auto cgroups = topCgroups(known);
  // The API shows a new container later than its cgroup does, but a runtime may give it no cgroup of its own.
  std::map<std::string, std::set<std::string>> containers;
  for (const tracer::KnownCgroup& cgroup : known) {
    if (!cgroup.removedAt && !cgroup.container.empty()) containers[cgroup.podUid].insert(cgroup.container);
  }
  std::vector<UsageTarget> targets;
  for (const auto& pod : pods_) {
    UsageTarget& target = targets.emplace_back(targetOf(*pod));
    target.exited =
        (pod->finishedOnNode() || source_.stoppedForGood(pod->cgroupUid())) && !hasProcesses(*pod);
    target.instances.merge(containers[pod->cgroupUid()]);
    if (sampling && !awaitsStart(*pod)) target.counters = readCgroups(hierarchy, cgroups[pod->cgroupUid()]);
  }
  if (const auto slo = slos_.synced() ? slos_.get(source_.nodeName) : nullptr) {
    const json::Document spec = EBB_TRY(json::Document::of(slo->spec));
    for (const auto& application : hostApplicationsIn(spec.root(), hierarchy.idOf("/kubepods.slice") != 0)) {
      UsageTarget& target = targets.emplace_back(UsageTarget{application.identity});
      if (!sampling) continue;
      target.counters = readCgroups(hierarchy, {application.cgroup});
      if (hierarchy.populated(application.cgroup))
        target.instances = {std::to_string(hierarchy.idOf(application.cgroup))};
    }
  }
  if (!sampling) {
    history_.follow(targets);
    return {};
  }
  history_.sample(now, EBB_TRY(readNode("/proc")), targets, policy_);
  nextSampleAt_ = now + kSamplePeriod;
  return {};
}

bool UsageReporter::standsDown(const colocation::NodeMetric& metric) {
  const std::string writer = otherWriter_.activeIn(metric, policy_.period, clock().wall());
  const bool other = !writer.empty();
  metrics::set(kLeftToOther, {}, other ? 1 : 0);
  if (std::exchange(standingDown_, other) == other) return standingDown_;
  if (other) {
    log::warn("standing down from reporting usage: {} wrote the last report", writer);
  } else {
    log::info("no other program reports usage now, so this agent does again");
    schedule_.restart();
  }
  return standingDown_;
}

void UsageReporter::report(ReportTrigger trigger) {
  const BootTime now = clock().now();
  const auto written = writeStatus(source_.client.withTimeoutNoRetry(kWriteTimeout), source_.nodeName,
                                   latestVersion_, history_.summary(policy_));
  if (!written) return schedule_.failed(written.error(), clock().now());
  latestVersion_ = *written;
  metrics::count(kReports, {{"prompt", lowercase(nameOf(trigger))}});
  history_.noteReported(policy_);
  schedule_.succeeded(now, trigger);
}

}  // namespace ebb::usage
