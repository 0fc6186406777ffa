// Adds a sleep or a signal to a preStop hook, and keeps what the hook already does.
#pragma once

#include "diagnosis/fix/pod_template.h"

namespace ebb::diagnosis {

// Returns how long the hook sleeps before it does anything else.
int64_t leadingSleepOf(const PreStop& hook);

// These return nothing if the hook cannot be combined with that.
std::optional<PreStop> withSleep(const PreStop& hook, int64_t seconds, const ClusterFeatures& features);
// The hook then waits, until the end of the container ends it or for `waitSeconds`.
std::optional<PreStop> withSignal(const PreStop& hook, std::string_view signal, int64_t waitSeconds);

bool sendsSignal(const PreStop& hook, std::string_view signal);

}  // namespace ebb::diagnosis
