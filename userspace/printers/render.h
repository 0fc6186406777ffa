// Renders records as text or HTML. The text shows the main cause first, then the phases, each cause with its
// fix, and the evidence.
#pragma once

#include "printers/reports.h"
#include "printers/terminal.h"

namespace ebb::printers {

void render(const PodReport& report, Page& page);
void render(const NodeReport& report, Page& page);
void render(const WorkloadReport& report, Page& page);
void render(const Restart& restart, Page& page);

// Renders the restarts of several containers, the latest first, and their findings.
void renderRestarts(const std::vector<Restart>& restarts, Page& page);
// Says where the evidence comes from, and how each container ended.
void renderEvidence(const PodTeardown& record, Page& page);

// Renders the harms and causes, each with its fix.
void renderFindings(const TeardownStatus& teardown, Page& page);

// These render a report as one self-contained HTML page, for an incident review.
std::string toHtml(const PodReport& report);
std::string toHtml(const NodeReport& report);
std::string toHtml(const WorkloadReport& report);
std::string toHtml(const Restart& restart);

// The text and the HTML output share these functions.
std::string headline(const PodTeardown& record);
std::string headline(const NodeTeardown& record);
std::string headline(const WorkloadReport& report);
std::string headline(const Restart& restart);
std::string describeDurations(const diagnosis::WorkloadSummary& summary);
// Returns a sentence for each of the last, the earlier and the running revision that is worth one.
std::vector<std::string> describeRevisions(const WorkloadReport& report);
// Says "healthy" only if nothing was found and all was watched.
std::string verdictOn(const TeardownStatus& teardown);
Style styleOf(const TeardownStatus& teardown);
std::string describe(const NotWatched& entry);
std::string summary(const Cause& cause, bool open);
std::string summary(const Harm& harm);
std::string describeTraffic(const TrafficSummary& traffic);
// `unnamed` counts any that are not in the list.
std::string firstFewOf(const std::vector<std::string>& names, int64_t unnamed = 0);
std::string podsOf(const auto& finding) {
  return finding.pods ? firstFewOf(*finding.pods, finding.morePods.value_or(0)) : "";
}
// Returns the code of the node's most costly Warning that lists the pod, or an empty string.
std::string verdictOn(const DrainedPod& pod, const NodeTeardown::Status& status);
// Returns the steps of other pods' starts for which this pod's eviction waited, within its wait and all
// ended.
std::vector<ReplacementStep> replacementsBehind(const DrainedPod& pod, const NodeTeardown::Status& status);
// Returns a text such as "Replacement: web-2, a node".
std::string summary(const ReplacementStep& step);
const char* progressOf(const DrainedPod& pod);
std::string processesAndForce(const PodTeardown& record);

// Returns the time from the first start to the last end.
int64_t lengthOf(std::span<const PodTeardown> rollout);

// Returns the pods on the critical path first. Within each group, the pod that was removed last comes first.
std::vector<const DrainedPod*> inDisplayOrder(const NodeTeardown::Status& status);

}  // namespace ebb::printers
