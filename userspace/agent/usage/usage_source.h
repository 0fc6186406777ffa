// What a usage reporter needs of the agent. All of it may be read from any thread.
#pragma once

#include <functional>

#include "kube/core.h"
#include "kube/watches.h"
#include "tracer/tracer.h"

namespace ebb::usage {

struct UsageSource {
  kube::Client client;
  std::string nodeName;
  const tracer::Tracer& tracer;
  // This node's pods, and those whose object has gone while their teardown is still open.
  std::function<std::vector<std::shared_ptr<const Pod>>()> pods;
};

// A reporter at work. Destroying it stops it.
class UsageReporter : public Immovable {
 public:
  // A fresh read found a terminating pod's last process gone. Called on the agent's loop: must not block.
  virtual void podExited(const std::string& cgroupUid) = 0;
};

}  // namespace ebb::usage
