// Decides whether a process that has no handler for SIGTERM will really miss its stop signal.
#pragma once

#include "ebb/api/records.h"

namespace ebb::diagnosis {

struct IgnoredSignal {
  bool certain = false;
  std::string reason;
};

// `last` is the latest stop of a pod like this one, or null.
std::optional<IgnoredSignal> ignoredSignalOf(const Pod& pod, const DeafContainer& deaf,
                                             const PodTeardown::Status* last);

bool wasKilled(const PodTeardown::Status& stop);

}  // namespace ebb::diagnosis
