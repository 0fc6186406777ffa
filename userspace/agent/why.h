// Implements `ebb-agent why`, which diagnoses a node's terminating pods with nothing installed. It only reads
// from the API, and its BPF programs and maps go when it exits.
#pragma once

#include "agent/agent.h"

namespace ebb::agent {

struct WhyOptions {
  std::string format = "text";
  bool watch = false;
  bool asKubelet = false;
};

Result<> runWhy(Options options, const WhyOptions& why, const std::stop_token& stop);

}  // namespace ebb::agent
