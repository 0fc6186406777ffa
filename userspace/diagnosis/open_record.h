// Brings an open record up to date when there is no new evidence.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

// Adds the time since the record was last written to its current phase and its ongoing cause.
void extendBy(TeardownStatus& status, int64_t millis);

// Completes a record whose end no agent saw.
void closeUnseen(PodTeardown::Status& status);

// Continues a record from before the node's reboot with what was seen `since`. No monotonic clock runs
// across a reboot, so that adds causes but no time.
PodTeardown continuedAfterReboot(PodTeardown earlier, const PodTeardown::Status& since);

}  // namespace ebb::diagnosis
