#include "diagnosis/workload/verification.h"

namespace ebb::diagnosis {
namespace {

void check(const std::string& subject, const TeardownStatus& status, Duration within, Verification& into) {
  std::vector<std::string> codes;
  codes.reserve(status.harms.size() + status.causes.size());
  for (const Harm& harm : status.harms) {
    if (harm.warns()) codes.push_back(nameOf(harm.code));
  }
  for (const Cause& cause : status.causes) {
    if (cause.warns()) codes.push_back(nameOf(cause.code));
  }
  if (!codes.empty()) into.failures.push_back(fmt::format("{} had {}.", subject, join(codes, ", ")));
  if (within > 0s && status.durationMs > toMillis(within)) {
    into.failures.push_back(fmt::format("{} took {}, and the limit is {}.", subject,
                                        formatMillis(status.durationMs), formatDuration(within)));
  }
  if (!status.complete()) into.gaps.push_back(subject + " is still terminating. Give it time with --wait.");
}

}  // namespace

Verification verify(const VerificationFacts& facts, Duration within) {
  Verification verification;
  std::vector<std::string>& gaps = verification.gaps;
  bool sawKernel = false;
  for (const auto& [meta, spec, status] : facts.pods) {
    const std::string subject = "Pod " + spec.pod.key();
    check(subject, status, within, verification);
    sawKernel |= status.evidence == Evidence::Kernel;
    if (status.evidence == Evidence::Partial)
      gaps.push_back(subject + " has an incomplete record, because events were lost or missed.");
    // A pod that never had a node had no process that could do harm.
    if (status.evidence == Evidence::ApiOnly && !spec.node.name.empty())
      gaps.push_back(
          fmt::format("{} was not traced, because no agent reported from {}.", subject, spec.node.name));
  }
  for (const NodeTeardown& record : facts.nodes)
    check("Node " + record.spec.node.name, record.status, within, verification);
  for (const std::string& pod : facts.unrecorded)
    gaps.push_back(fmt::format("Pod {} was deleted, and has no record yet. Give it time with --wait.", pod));
  for (const std::string& node : facts.untracedNodes)
    gaps.push_back(
        fmt::format("No agent reports from {}, so a teardown there may be missing. Run `ebb doctor`.", node));
  if (!sawKernel) {
    gaps.emplace_back(
        "No teardown has full evidence from the kernel. Check --since, and that the agents run with "
        "--record=all.");
  }
  if (gaps.empty()) verification.result = Verdict::Passed;
  if (sawKernel && !verification.failures.empty()) verification.result = Verdict::Failed;
  return verification;
}

}  // namespace ebb::diagnosis
