// Forecasts the stop of one pod in a drain.
#pragma once

#include "diagnosis/forecast/forecast.h"

namespace ebb::diagnosis {

// `drain.drainer` must have the node's own limit. The bounds leave out the time of the kubelet and the
// runtime.
PodForecast forecastPod(Candidate candidate, const Drain& drain);

// Returns a number that is higher for a worse result.
ptrdiff_t severityOf(ForecastResult result);

// Returns whether the agent has checked the pod's processes. `tracer` may be null.
bool isSampled(const Pod& pod, const NodeTracer* tracer);

}  // namespace ebb::diagnosis
