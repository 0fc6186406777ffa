// One look at a whole cluster, by lists alone: it needs nothing of ours installed there.
#pragma once

#include "controller/cleanup/model/findings.h"
#include "kube/client.h"

namespace ebb::cleanup {

enum class Scope : uint8_t {
  Everything,
  Deletions,  // only the kinds whose rules delete
};

struct ScanResult {
  std::vector<Finding> findings;  // by node, kind and name
  std::optional<std::string> brake;
  std::vector<Error> gaps;           // what could not be read; the findings are incomplete
  std::vector<std::string> skipped;  // users' rules that found nothing to apply to
};

// Fails if the Nodes cannot be listed, or a rule does not fit its kind.
Result<ScanResult> scan(const kube::Client& client, const std::vector<Rule>& rules, Scope scope);

}  // namespace ebb::cleanup
