// Tells the BPF programs which ports have a probe that can restart a container. Any thread may call these
// functions.
#pragma once

#include <mutex>

#include "tracer/programs.h"

namespace ebb::tracer {

class ProbedPorts {
 public:
  ProbedPorts(const Programs& programs, const Clock& clock) : map_(programs.probedPorts()), clock_(clock) {}

  // Call this for each version of a pod. A pod that stops has no such port.
  void watch(const Pod& pod, bool stops);

  [[nodiscard]] std::vector<ProbedPort> read(const std::string& podUid) const;

 private:
  struct Entry {
    ebb_probed_key key;
    std::string container;  // its ID, because what an earlier container did there does not count
    ProbeKind kind;

    bool operator==(const Entry& other) const;
  };

  Map<ebb_probed_key, ebb_probed_port> map_;
  const Clock& clock_;
  mutable std::mutex mutex_;
  std::map<std::string, std::vector<Entry>> byPod_;
};

}  // namespace ebb::tracer
