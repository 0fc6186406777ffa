// Reads the heartbeats of nodes from the API server.
#pragma once

#include "controller/cleanup/model/liveness.h"
#include "kube/client.h"

namespace ebb::cleanup {

Result<NodeLiveness> readLiveness(const kube::Client& client, const std::string& node);
Result<std::map<std::string, NodeLiveness, std::less<>>> listLiveness(const kube::Client& client);

}  // namespace ebb::cleanup
