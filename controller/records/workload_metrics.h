// Counts harms, Warnings and restarts by namespace and workload, so that an alert can reach their owner.
#pragma once

#include <deque>
#include <mutex>
#include <set>

#include "base/metrics.h"
#include "ebb/api/record_sink.h"

namespace ebb::controller {

class WorkloadMetricsSink final : public RecordSink {
 public:
  explicit WorkloadMetricsSink(const Clock& clock);

  void accept(const RecordUpdate& update) override;

  uint32_t maxSeries = 1000;

 private:
  // Returns false if that finding of that pod has been counted. A record that is corrected repeats its
  // findings.
  bool isNew(const std::string& uid, const std::string& code);
  void count(const metrics::Metric& metric, metrics::Labels labels, int64_t by);

  const Clock& clock_;
  std::mutex mutex_;
  std::map<std::pair<const metrics::Metric*, metrics::Labels>, BootTime> countedAt_;
  std::set<size_t> known_;
  std::deque<size_t> knownInOrder_;
};

}  // namespace ebb::controller
