// The words of a verdict that do not depend on the case.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

// A cause with the usual fix for its code.
Cause causeOf(Code code, Basis basis, std::string_view detail, std::string_view culprit = "");

// Causes that a pod's record and a node's can both have.
Cause nodeUnreachable();
Cause finalizerHolds(const std::vector<std::string>& finalizers, std::string_view situation);
// `unready` are the budget's pods that use up its allowance.
Cause evictionBlocked(const std::string& budget, int64_t healthy, int64_t desired,
                      const std::vector<std::string>& unready);
Cause evictionAmbiguous(const std::vector<std::string>& budgets);

// "SIGTERM".
std::string signalName(uint32_t number);

// "nginx (pid 4711)".
std::string named(const Process& process);

// As Kubernetes reports it: 128 plus the signal for a process that one ended.
int32_t exitCodeOf(uint32_t waitStatus);

}  // namespace ebb::diagnosis
