// The agent at work. One loop owns the tracer and the recorder, and never waits for the API, the disk
// of a pod, or /proc: watches, the outbox, inspections and the heartbeat have threads of their own.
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
  std::string nodeName = environment("NODE_NAME");
  std::string stateDirectory = "/var/lib/ebbtrace";
  std::string listen;
  std::string capture;
  std::string record = "all";
  std::vector<std::string> enabled;
  uint32_t outboxRecords = 2000;
};

// Until `stop`.
Result<> runAgent(const Options& options, const std::stop_token& stop);

}  // namespace ebb::agent
