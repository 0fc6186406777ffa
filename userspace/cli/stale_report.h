// What `ebb stale` and `ebb clean` share: making a survey, and showing it.
#pragma once

#include "cli/command.h"
#include "controller/cleanup/api/scan.h"

namespace ebb::cli {

struct SurveyOptions {
  std::string rules;
  std::string format;

  void declare(Flags& command);
};

// Narrowed to the namespace of -n, if given. Rules that were skipped are named on standard error.
Result<stale::Survey> takeSurvey(Session& session, const SurveyOptions& options, stale::Scope scope);

Json toData(const std::vector<stale::Finding>& findings);

// A table, and below it the notes that its rows refer to.
void renderFindings(Page& page, const std::vector<stale::Finding>& findings);

}  // namespace ebb::cli
