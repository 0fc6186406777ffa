// Applies the policy for credential plugins in kubectl's preferences file.
#pragma once

#include "kube/config.h"

namespace ebb::kube {

// Fails if the user's kuberc forbids this program, or if its policy cannot be read.
Result<> checkPluginPolicy(const ConfigSources& sources, const std::string& program);

}  // namespace ebb::kube
