// Inspects the current threads, cgroups, mounts and daemons of pods. This is the slow part of tracing, so run
// it on its own thread.
#pragma once

#include "tracer/daemons.h"

#include "tracer/tracer.h"

namespace ebb::tracer {

inline constexpr size_t kMaxThreadsPerPod = 64;
inline constexpr size_t kMaxIdleThreadsPerPod = 8;
inline constexpr size_t kMaxFilesPerPod = 4;
inline constexpr size_t kMaxNamedPerPod = 16;  // for each list but the threads

class Inspector {
 public:
  Inspector(Tracer& tracer, const Clock& clock) : tracer_(tracer), clock_(clock) {}

  Result<std::vector<Inspection>> inspect(const std::set<std::string>& podUids, bool withDaemons = true);

  // Returns the main process of every running container, by pod UID. It also finds the pods' networks, and
  // samples how busy they are.
  Result<std::map<std::string, std::vector<Thread>>> mainProcesses();

  // Returns what the agent can observe with this kernel and its privileges, for a NodeTracer's status.sees.
  [[nodiscard]] std::vector<std::string> abilities() const;

 private:
  void addCgroups(Inspection& inspection);
  void addDaemons(Inspection& inspection, const NodeDaemons& node);

  Tracer& tracer_;
  const Clock& clock_;

  DaemonScanner daemons_;
  std::mutex iterator_;
};

}  // namespace ebb::tracer
