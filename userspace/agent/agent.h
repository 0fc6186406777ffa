// The agent's main loop. It owns the tracer and the recorder, and never waits for the API, a pod's disk or
// /proc. The watches, the outbox, inspections and the heartbeat each have their own thread.
#pragma once

#include "base/result.h"
#include "diagnosis/phases.h"
#include "kube/config.h"
#include "tracer/programs.h"

namespace ebb::agent {

struct Options {
  kube::ConfigSources sources;
  tracer::Options tracing{.pinRoot = "/sys/fs/bpf/ebbtrace"};
  diagnosis::Thresholds thresholds;
  bool noConnections = false;
  bool noRestarts = false;
  std::string nodeName = environment("NODE_NAME");
  std::string stateDirectory = "/var/lib/ebbtrace";
  std::string listen;
  std::string capture;
  std::string record = "all";
  std::vector<std::string> enabled;
  uint32_t outboxRecords = 2000;
};

// Runs until `stop`.
Result<> runAgent(const Options& options, const std::stop_token& stop);

}  // namespace ebb::agent
