// Scans the cluster and prints the findings, for both `ebb stale` and `ebb clean`.
#pragma once

#include "cli/command.h"
#include "controller/cleanup/api/scan.h"

namespace ebb::cli {

struct ScanOptions {
  std::string rules;
  std::string format;

  void declare(Flags& command);
};

// Returns only the findings in the namespace of -n, if it is given. Prints skipped rules on standard error.
Result<cleanup::ScanResult> scanCluster(Session& session, const ScanOptions& options, cleanup::Scope scope);

Json toData(const std::vector<cleanup::Finding>& findings);

// Renders a table, followed by the notes that its rows refer to.
void renderFindings(Page& page, const std::vector<cleanup::Finding>& findings);

}  // namespace ebb::cli
