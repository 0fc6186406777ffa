#include "diagnosis/open_record.h"

#include "diagnosis/findings/gaps.h"
#include "diagnosis/findings/wording.h"

namespace ebb::diagnosis {

void extendBy(TeardownStatus& status, int64_t millis) {
  if (status.complete() || millis <= 0) return;
  status.durationMs += millis;
  if (!status.phases.empty()) status.phases.back().durationMs += millis;
  if (const auto cause = std::ranges::find_if(status.causes, &Cause::ongoing); cause != status.causes.end()) {
    cause->costMs += millis;
    if (cause->waitingOn && cause->waitingOn->idleMs) {
      *cause->waitingOn->idleMs += millis;
      putIntoWords(*cause);
    }
  }
  std::ranges::stable_sort(status.causes, std::greater{}, &Cause::costMs);
}

void closeUnseen(PodTeardown::Status& status) {
  status.state = State::Complete;
  addGap(status, Gap::MissedEnd);
  if (status.processesAlive == true) status.processesAlive.reset();
}

PodTeardown continuedAfterReboot(PodTeardown earlier, const PodTeardown::Status& since) {
  PodTeardown::Status& status = earlier.status;
  for (Cause& cause : status.causes) cause.ongoing = false;
  for (Cause cause : since.causes) {
    cause.costMs = 0;
    if (!status.hasCause(cause.code)) status.causes.push_back(std::move(cause));
  }
  status.state = since.state;
  addGap(status, Gap::Reboot);
  status.processesAlive = false;
  // After a reboot, the kubelet does not start a pod that was deleted before it.
  status.mayStart = status.trigger != "Deletion" && !since.stoppedForGood();
  status.mountedVolumes = since.mountedVolumes;
  return earlier;
}

}  // namespace ebb::diagnosis
