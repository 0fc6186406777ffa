// Looks at pods as they are now. This is the slow part of tracing: give it a thread of its own.
#pragma once

#include "tracer/symbols.h"
#include "tracer/tracer.h"

namespace ebb::tracer {

inline constexpr size_t kMaxThreadsPerPod = 64;
inline constexpr size_t kMaxNamedPerPod = 16;  // mounts, strangers and unreaped tasks, each

class Inspector {
 public:
  Inspector(Tracer& tracer, const Clock& clock) : tracer_(tracer), clock_(clock) {}

  Result<std::vector<Inspection>> inspect(const std::set<std::string>& podUids);

  // The main process of every running container, by pod UID.
  Result<std::map<std::string, std::vector<Thread>>> mainProcesses();

  // What this kernel and this process's privileges let it see, by the names in a NodeTracer.
  [[nodiscard]] std::vector<std::string> abilities() const;

 private:
  void addThreads(Inspection& inspection, const std::vector<ebb_thread>& sampled);
  void addLeftovers(Inspection& inspection);

  Tracer& tracer_;
  const Clock& clock_;
  Symbols symbols_;
  std::mutex iterator_;
};

}  // namespace ebb::tracer
