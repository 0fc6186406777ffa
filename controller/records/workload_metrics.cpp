#include "controller/records/workload_metrics.h"

#include "ebb/api/history.h"

namespace ebb::controller {
namespace {

constexpr metrics::Metric kWorkloadHarms{"ebb_workload_harms_total",
                                         "Stopped pods with a harm that is a Warning, by workload and code."};
constexpr metrics::Metric kWorkloadWarnings{
    "ebb_workload_warnings_total", "Stopped pods with a cause that is a Warning, by workload and code."};
constexpr metrics::Metric kWorkloadRestarts{
    "ebb_workload_restarts_total", "Restarts by the kubelet or the kernel, by workload and trigger."};

// The alerts look back half as far, so a series that makes room cannot be firing.
constexpr Duration kSeriesIdleAfter = 1h;
constexpr size_t kFindingsKnown = 4096;

metrics::Labels otherWorkloads() { return {{"workload", "(other)"}}; }

// No label has a pod's name.
metrics::Labels workloadLabelsOf(const auto& record) {
  const Workload owner = historyOwnerOf(record);
  const auto asLabel = [](std::string_view text) { return truncated(printable(text), 253); };
  return {{"namespace", asLabel(record.spec.pod.ns)},
          {"kind", asLabel(owner.kind)},
          {"workload", record.spec.workload ? asLabel(owner.name) : ""}};
}

}  // namespace

WorkloadMetricsSink::WorkloadMetricsSink(const Clock& clock) : clock_(clock) {
  for (const auto* metric : {&kWorkloadHarms, &kWorkloadWarnings, &kWorkloadRestarts})
    metrics::count(*metric, otherWorkloads(), 0);
}

void WorkloadMetricsSink::accept(const RecordUpdate& update) {
  if (update.repeated) return;
  const std::scoped_lock lock(mutex_);
  if (update.newRestarts > 0) {
    metrics::Labels labels = workloadLabelsOf(*update.restart);
    labels["trigger"] =
        nameOf(enumNamed<RestartTrigger>(update.restart->status.trigger).value_or(RestartTrigger::Other));
    count(kWorkloadRestarts, std::move(labels), update.newRestarts);
  }
  if (!update.pod) return;
  const auto countEach = [&](const metrics::Metric& metric, const auto& findings) {
    for (const auto& finding : findings) {
      metrics::Labels labels = workloadLabelsOf(*update.pod);
      labels["code"] = printable(nameOf(finding.code));
      if (isNew(update.pod->spec.pod.uid, labels["code"])) count(metric, std::move(labels), 1);
    }
  };
  countEach(kWorkloadHarms, update.newHarms);
  countEach(kWorkloadWarnings, update.newCauses);
}

bool WorkloadMetricsSink::isNew(const std::string& uid, const std::string& code) {
  const size_t hash = std::hash<std::string>()(uid + code);
  if (!known_.insert(hash).second) return false;
  knownInOrder_.push_back(hash);
  if (knownInOrder_.size() > kFindingsKnown) {
    known_.erase(knownInOrder_.front());
    knownInOrder_.pop_front();
  }
  return true;
}

void WorkloadMetricsSink::count(const metrics::Metric& metric, metrics::Labels labels, int64_t by) {
  const BootTime now = clock_.now();
  if (!countedAt_.contains({&metric, labels}) && countedAt_.size() >= maxSeries) {
    const auto idlest =
        std::ranges::min_element(countedAt_, {}, [](const auto& entry) { return entry.second; });
    if (idlest == countedAt_.end() || now - idlest->second < kSeriesIdleAfter)
      return metrics::count(metric, otherWorkloads(), static_cast<double>(by));
    metrics::forget(*idlest->first.first, idlest->first.second);
    countedAt_.erase(idlest);
  }
  metrics::count(metric, labels, static_cast<double>(by));
  countedAt_[{&metric, std::move(labels)}] = now;
}

}  // namespace ebb::controller
