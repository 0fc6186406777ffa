// Samples the totals of each pod's network namespace. They show that a pod was in use before its deletion,
// when the BPF programs did not count yet. Any thread may call these functions.
#pragma once

#include <map>
#include <mutex>

#include "ebb/api/observations.h"

namespace ebb::tracer {

class EarlierTrafficSampler {
 public:
  explicit EarlierTrafficSampler(const Clock& clock) : clock_(clock) {}

  // `pids` has one process of each running pod.
  void sample(const std::map<std::string, uint32_t>& pids);
  // Samples the same processes as the last call.
  void sampleAgain();

  // Returns what the pod has received since one of its last samples.
  [[nodiscard]] EarlierTraffic until(const std::string& podUid, BootTime now) const;

 private:
  struct Sample {
    BootTime at;
    int64_t connections = 0;
    int64_t datagrams = 0;
  };

  // Two samples are kept, because the latest may be too recent to show anything.
  struct Samples {
    uint32_t pid = 0;
    std::optional<Sample> earlier;
    std::optional<Sample> latest;
  };

  static std::optional<Sample> read(uint32_t pid, BootTime now);

  const Clock& clock_;
  mutable std::mutex mutex_;
  std::map<std::string, Samples> samples_;
};

}  // namespace ebb::tracer
