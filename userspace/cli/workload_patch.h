// Reads the pod template of a workload, and writes the strategic merge patch that changes it.
#pragma once

#include "base/json.h"
#include "diagnosis/fix/pod_template.h"

namespace ebb::cli {

diagnosis::PodTemplate templateOf(json::View workload);

// The patch is empty if nothing differs. Otherwise it names its object, as kustomize requires.
Json patchFor(json::View workload, const diagnosis::PodTemplate& fixed);

}  // namespace ebb::cli
