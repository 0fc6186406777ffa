// Reads the heartbeats of nodes from the API server.
#pragma once

#include "controller/cleanup/model/liveness.h"
#include "kube/client.h"

namespace ebb::stale {

Result<Pulse> readPulse(const kube::Client& client, const std::string& node);
Result<std::map<std::string, Pulse, std::less<>>> listPulses(const kube::Client& client);

}  // namespace ebb::stale
