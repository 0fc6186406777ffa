// Reads the connection counters of stopping pods from the BPF maps, and estimates how busy each pod was
// before.
#pragma once

#include <mutex>

#include "ebb/api/observations.h"
#include "tracer/programs.h"

namespace ebb::tracer {

class TrafficCounter {
 public:
  TrafficCounter(Programs& programs, const Clock& clock) : programs_(programs), clock_(clock) {}

  // Starts to count for a pod that is being deleted. Counts that began before `notBefore` are from an earlier
  // restart of a container, and are discarded.
  void watch(const std::string& podUid, BootTime notBefore);

  // `containerOf` gives the short ID of the container with a cgroup id. Returns nothing if the pod was not
  // watched.
  [[nodiscard]] std::optional<Traffic> read(const std::string& podUid,
                                            const std::function<std::string(uint64_t)>& containerOf) const;

  // Stops counting for the pods for which `needed(uid, since)` returns false.
  void forget(const std::function<bool(const std::string&, BootTime)>& needed);

  // Notes how many connections each running pod has accepted so far. `pids` has one process of each pod. Any
  // thread may call this.
  void sample(const std::map<std::string, uint32_t>& pids);

 private:
  struct Sample {
    BootTime at;
    int64_t total = 0;
  };

  // Two samples are kept, because the latest may be too recent to show a rate.
  struct Samples {
    uint32_t pid = 0;
    std::optional<Sample> earlier;
    std::optional<Sample> latest;
  };

  struct Accepted {
    int64_t count = 0;
    int64_t inMs = 0;
  };

  [[nodiscard]] Accepted acceptedSince(const Samples& samples) const;

  Programs& programs_;
  const Clock& clock_;
  mutable std::mutex mutex_;
  std::map<std::string, Samples> samples_;
  std::map<std::string, Accepted> beforeDeletion_;
};

}  // namespace ebb::tracer
