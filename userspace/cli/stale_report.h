// What `ebb stale` and `ebb clean` share: making a survey, and showing it.
#pragma once

#include "cli/command.h"
#include "controller/cleanup/api/scan.h"

namespace ebb::cli {

struct ScanOptions {
  std::string rules;
  std::string format;

  void declare(Flags& command);
};

// Narrowed to the namespace of -n, if given. Rules that were skipped are named on standard error.
Result<cleanup::ScanResult> scanCluster(Session& session, const ScanOptions& options, cleanup::Scope scope);

Json toData(const std::vector<cleanup::Finding>& findings);

// A table, and below it the notes that its rows refer to.
void renderFindings(Page& page, const std::vector<cleanup::Finding>& findings);

}  // namespace ebb::cli
