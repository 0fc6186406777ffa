// Scans a whole cluster once for stale objects. It uses no watches, and works without ebbtrace installed in
// the cluster.
#pragma once

#include "controller/cleanup/model/findings.h"
#include "kube/client.h"

namespace ebb::cleanup {

enum class Scope : uint8_t {
  Everything,
  Deletions,  // only the kinds whose rules delete
};

struct ScanResult {
  std::vector<Finding> findings;  // sorted by node, kind and name
  std::optional<std::string> brake;
  std::vector<Error> gaps;           // read errors; if there are any, the findings are incomplete
  std::vector<std::string> skipped;  // the user's rules that matched nothing
};

// Fails if the Nodes cannot be listed, or a rule does not fit its kind.
Result<ScanResult> scan(const kube::Client& client, const std::vector<Rule>& rules, Scope scope);

}  // namespace ebb::cleanup
