// Records as text: the verdict first, then the waterfall, the evidence and the fix.
#pragma once

#include "cli/lookup.h"

namespace ebb::cli {

void render(const PodReport& report, Page& page);
void render(const NodeReport& report, Page& page);

// The same as one self-contained page, for an incident review.
std::string toHtml(const PodReport& report);
std::string toHtml(const NodeReport& report);

// The sentences that both forms use.
std::string headline(const PodTeardown& record);
std::string headline(const NodeTeardown& record);
std::string summary(const Cause& cause);
std::string firstFewOf(const std::vector<std::string>& names);
// The code of the node's costliest cause that names the pod, or nothing.
std::string verdictOn(const DrainedPod& pod, const NodeTeardown::Status& status);
std::string processesAndForce(const PodTeardown::Status& status);

// Critical pods first, then by when they left.
std::vector<const DrainedPod*> inDisplayOrder(const NodeTeardown::Status& status);

}  // namespace ebb::cli
