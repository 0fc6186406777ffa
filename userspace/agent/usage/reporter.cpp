#include "agent/usage/reporter.h"

#include "agent/usage/schedule.h"
#include "agent/usage/status.h"
#include "agent/usage/targets.h"
#include "base/decode.h"
#include "base/log.h"
#include "base/metrics.h"
#include "kube/work_queue.h"

namespace ebb::usage {
namespace {

constexpr Duration kSamplePeriod = 1s;
// No sample is taken during a write, so a server that does not answer must not be waited for long.
constexpr Duration kWriteTimeout = 5s;
constexpr const char* kStep = "usage";

constexpr metrics::Metric kReports{"ebb_usage_reports_total",
                                   "Reports written to the NodeMetric, by what prompted them."};
constexpr metrics::Metric kLeftToKoordlet{"ebb_usage_standing_down",
                                          "1 while koordlet reports for this node."};

class Reporter final : public UsageReporter {
 public:
  explicit Reporter(UsageSource source) : source_(std::move(source)) {}

  Result<> start() {
    EBB_TRY(readNode("/proc"));
    const auto wake = [this](const auto& /*change*/) { queue_.add(kStep); };
    nodes_.onChange(wake);
    metrics_.onChange(wake);
    const std::string mine = kube::fieldIs("metadata.name", source_.nodeName);
    watches_.add(nodes_, {.resource = kube::kNodes.resource, .fields = mine, .metadataOnly = true});
    watches_.add(metrics_, {.resource = colocation::kNodeMetrics.resource, .fields = mine},
                 kube::Need::IfServed);
    watches_.add(slos_, {.resource = colocation::kNodeSlos.resource, .fields = mine}, kube::Need::IfServed);
    EBB_TRY(watches_.start());
    queue_.add(kStep);
    worker_ = kube::startWorker(queue_, [this](const std::string& /*key*/) { return step(); });
    return {};
  }

  // Which pod it was is found by looking, so nothing is lost if several calls become one step.
  void podExited(const std::string& /*cgroupUid*/) override { queue_.add(kStep); }

 private:
  [[nodiscard]] const Clock& clock() const { return source_.client.clock(); }
  [[nodiscard]] bool hasProcesses(const Pod& pod) const {
    return source_.tracer.occupancy(pod.cgroupUid()).populated;
  }

  Result<> step() {
    const auto metric = metrics_.synced() ? metrics_.get(source_.nodeName) : nullptr;
    if (metric) {
      const json::Document spec = EBB_TRY(json::Document::of(metric->spec));
      policy_ = SamplingPolicy::of(json::decode<colocation::CollectPolicy>(spec["metricCollectPolicy"]));
    }
    pods_ = withLingering(source_.pods(), pods_, [this](const Pod& pod) { return hasProcesses(pod); });
    EBB_TRY(inspection());
    queue_.add(kStep, nextSampleAt_ - clock().now());

    const auto node = nodes_.get(source_.nodeName);
    if (!metric || !node || standsDown(*metric) || history_.empty()) return {};
    // A new object, a new Node or a new policy should not wait for the period.
    const std::string occasion = metric->meta.uid + node->meta.uid + metric->spec;
    if (std::exchange(occasion_, occasion) != occasion) schedule_.restart();
    reportIfDue();
    return {};
  }

  // Notes which pods have exited, and takes a sample if one is due.
  Result<> inspection() {
    const BootTime now = clock().now();
    const bool sampling = now >= nextSampleAt_;
    const tracer::Hierarchy& hierarchy = source_.tracer.hierarchy();
    auto cgroups = topCgroups(source_.tracer.cgroups());
    std::vector<UsageTarget> targets;
    for (const auto& pod : pods_) {
      UsageTarget& target = targets.emplace_back(targetOf(*pod));
      target.exited = (pod->meta.deleting() || pod->finished()) && !hasProcesses(*pod);
      if (sampling) target.counters = readCgroups(hierarchy, cgroups[pod->cgroupUid()]);
    }
    if (const auto slo = slos_.get(source_.nodeName)) {
      const json::Document spec = EBB_TRY(json::Document::of(slo->spec));
      for (const auto& application : hostApplicationsIn(spec.root(), hierarchy.idOf("/kubepods.slice") != 0))
        targets.push_back(
            {application.identity, sampling ? readCgroups(hierarchy, {application.cgroup}) : std::nullopt});
    }
    if (!sampling) {
      history_.follow(targets);
      return {};
    }
    history_.sample(now, EBB_TRY(readNode("/proc")), targets, policy_);
    nextSampleAt_ = now + kSamplePeriod;
    return {};
  }

  bool standsDown(const colocation::NodeMetric& metric) {
    const auto reason = whyKoordletReports(pods_, metric, policy_, clock().wall());
    metrics::set(kLeftToKoordlet, {}, reason ? 1 : 0);
    if (std::exchange(standingDown_, reason.has_value()) == reason.has_value()) return standingDown_;
    if (reason) {
      log::warn("standing down from reporting usage: {}", *reason);
    } else {
      log::info("koordlet has stopped; reporting usage again");
      schedule_.restart();
    }
    return standingDown_;
  }

  void reportIfDue() {
    const ReportTrigger trigger = history_.trigger(policy_);
    const BootTime now = clock().now();
    if (const BootTime due = schedule_.due(trigger, policy_.period); due > now) {
      queue_.add(kStep, due - now);
      return;
    }
    const Result<> written = writeStatus(source_.client.withTimeoutNoRetry(kWriteTimeout), source_.nodeName,
                                         history_.summary(policy_));
    if (written) {
      static constexpr std::array kPrompts{"period", "arrival", "exit"};
      metrics::count(kReports, {{"prompt", kPrompts.at(static_cast<size_t>(trigger))}});
      history_.noteReported(policy_);
      schedule_.succeeded(now, trigger);
      return;
    }
    schedule_.failed(clock().now());
    const Fault fault = written.error().fault;
    if (fault != Fault::NotFound && fault != Fault::UnknownKind && fault != Fault::Cancelled)
      log::warn("reporting usage: {}; retrying", written.error().message);
  }

  UsageSource source_;
  colocation::Pods pods_;
  SamplingPolicy policy_ = SamplingPolicy::of({});
  History history_;
  ReportSchedule schedule_;
  BootTime nextSampleAt_;
  std::string occasion_;
  bool standingDown_ = false;

  kube::WorkQueue queue_{"report", clock()};
  kube::Store<kube::Object> nodes_{kube::parseObject};
  kube::Store<colocation::NodeMetric> metrics_{colocation::parseNodeMetric};
  kube::Store<colocation::NodeSlo> slos_{colocation::parseNodeSlo};
  kube::Watches watches_{source_.client};
  std::jthread worker_;
};

}  // namespace

Result<std::unique_ptr<UsageReporter>> startReporter(UsageSource source) {
  auto reporter = std::make_unique<Reporter>(std::move(source));
  EBB_TRY(reporter->start());
  return std::unique_ptr<UsageReporter>(std::move(reporter));
}

}  // namespace ebb::usage
