// Decides whether a subject's teardowns pass `ebb verify`. This code does no I/O.
#pragma once

#include "ebb/api/history.h"
#include "ebb/api/rollout.h"

namespace ebb::diagnosis {

EBB_NAMED_ENUM(Verdict, Passed, Failed, Inconclusive)

// The rollout must be read before the pods, so that a finished one shows all of its pods.
struct WorkloadFacts {
  std::optional<Rollout> rollout;
  std::vector<Pod> pods;
  WorkloadHistory history;  // it has only its name if the controller has written none
  bool whole = true;        // false if the subject is only some of its pods
  bool behindService = false;
  bool restartsCount = true;  // false for a drain, which does not cause them
};

struct VerificationFacts {
  WallTime from;
  WallTime now = WallTime::max();
  std::vector<WorkloadFacts> workloads;
  std::vector<NodeTeardown> nodes;
  std::string unrecordedDrain;  // the name of a cordoned node that has no NodeTeardown
};

struct VerificationRules {
  Duration within{};  // zero sets no limit
  bool allowIdle = false;
};

// Holds the findings of one revision that did not pass.
struct Failure {
  std::string subject;
  StopTotals stops;
};

struct Verification {
  Verdict result = Verdict::Inconclusive;
  std::vector<std::string> failures;
  std::vector<std::string> gaps;  // what could not be checked; each one keeps the result from being Passed
  std::vector<std::string> notes;
  std::vector<std::string> evidence;

  bool pending = false;  // waiting may change the result
  // Pods have only just gone, clients still call them, or a container has only just been restarted.
  bool awaitsEvidence = false;
  StopTotals stops;
  std::vector<Failure> findings;
  std::vector<Restart> restarts;  // those that did not pass

  static void fields(auto& self, auto&& field) {
    EBB_FIELDS(result, failures, gaps, notes, evidence, restarts);
  }
};

Verification verify(const VerificationFacts& facts, const VerificationRules& rules);

}  // namespace ebb::diagnosis
