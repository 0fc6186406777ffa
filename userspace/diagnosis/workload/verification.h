// Decides whether a subject's teardowns pass `ebb verify`. This code does no I/O.
#pragma once

#include <set>

#include "ebb/api/records.h"

namespace ebb::diagnosis {

EBB_NAMED_ENUM(Verdict, Passed, Failed, Inconclusive)

struct VerificationFacts {
  std::vector<PodTeardown> pods;
  std::vector<NodeTeardown> nodes;
  std::set<std::string> unrecorded;     // pods that were seen terminating, and have no record
  std::set<std::string> untracedNodes;  // nodes that run a pod of the subject, and have no agent
};

struct Verification {
  Verdict result = Verdict::Inconclusive;
  std::vector<std::string> failures;
  std::vector<std::string> gaps;  // what could not be checked; each one keeps the result from being Passed
  std::vector<std::string> notes;

  static void fields(auto& self, auto&& field) { EBB_FIELDS(result, failures, gaps, notes); }
};

// A `within` of zero sets no limit on the duration.
Verification verify(const VerificationFacts& facts, Duration within);

}  // namespace ebb::diagnosis
