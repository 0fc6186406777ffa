// Builds findings for the detectors. A finding gets the remedy of its row, and has no text until
// putIntoWords.
#pragma once

#include "diagnosis/findings/causes.h"
#include "ebb/api/records.h"

namespace ebb::diagnosis {

Cause causeOf(Code code, Basis basis, Facts facts = {}, std::string_view culprit = "");
Harm harmOf(HarmCode code, Basis basis, Facts facts);
WaitingOn waitOf(WaitKind kind, Facts facts);

// Sets the cause's wait, and the remedy that follows from it.
void setWait(Cause& cause, std::optional<WaitingOn> wait);

// Returns a key that changes only when a cause has news for its reader. Its cost is none, and neither are the
// figures of its wait, which differ in every inspection.
std::string changeKey(const Cause& cause);

// Returns how many requests from outside the pod failed: those that are a Warning, or with `anySeverity` all.
int64_t failedRequestsOf(const TeardownStatus& status, bool anySeverity = false);

// These build the causes that can appear both in a pod's record and in a node's record.
Cause nodeUnreachable();
Cause finalizerHolds(const std::vector<std::string>& finalizers, std::optional<Reason> reason = {});
// `unready` lists the budget's pods that are not ready, and so use up its allowed disruptions. `wait` is what
// the first of them waits for.
Cause evictionBlocked(const std::string& budget, int64_t healthy, int64_t desired,
                      const std::vector<std::string>& unready, std::optional<WaitingOn> wait = {});
Cause evictionAmbiguous(const std::vector<std::string>& budgets);

// Returns the time-out to try for a probe that was too slow for this one.
inline int64_t longerTimeoutThan(int64_t seconds) {
  return std::max<int64_t>(3 * std::min<int64_t>(seconds, 3600), 10);
}

// Returns a name such as "SIGTERM".
std::string signalName(uint32_t number);
// Returns the signal that the Pod names for this container, and otherwise SIGTERM. `container` may be null.
uint32_t declaredStopSignalOf(const Container* container);

// Returns the exit code as Kubernetes reports it. If a signal ended the process, this is 128 plus its number.
int32_t exitCodeOf(uint32_t waitStatus);

}  // namespace ebb::diagnosis
